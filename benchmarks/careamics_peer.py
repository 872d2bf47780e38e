"""CAREamics' Noise2Void, for an environment of its own: FOLDER STEPS.

It trains on FOLDER/train.npy, restores each array in FOLDER/test.npz into FOLDER/restored.npz, and
prints the seconds that training took.
"""

import sys
import time
from pathlib import Path

import numpy as np
from careamics import CAREamist
from careamics.config import create_n2v_config

folder, steps = Path(sys.argv[1]), int(sys.argv[2])
config = create_n2v_config("peer", "array", "SYX", (64, 64), 16, 10, steps // 10)
peer, started = CAREamist(config, work_dir=folder, enable_progress_bar=False), time.perf_counter()
peer.train(train_data=np.load(folder / "train.npy"))
seconds = time.perf_counter() - started
restored = [peer.predict(y[None])[0][0].squeeze() for y in np.load(folder / "test.npz").values()]
np.savez(folder / "restored.npz", *restored)
print(seconds)
