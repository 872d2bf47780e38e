import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from tensorboard.backend.event_processing import data_provider, plugin_event_multiplexer
from tensorboard.context import RequestContext
from tensorboard.plugins import base_plugin
from tensorboard.plugins.hparams import api_pb2, backend_context, get_experiment

import denoisers
from denoisers.callbacks import checkpoints
from denoisers.training.presets import CONF

TINY = "data.n=16 trainer.max_epochs=3"
ONE_SLURM_TASK = {"SLURM_JOB_NAME": "train", "SLURM_NTASKS": "1", "SLURM_JOB_ID": "7"} | {
    f"SLURM_{name}ID": "0" for name in ("PROC", "LOCAL", "NODE")
}
RESUMABLE = [
    "model=pca data.n=16",
    "model=mlp data.n=16 model.batch_size=7 model.epoch_steps=9",
    "model=linear data.n=16 model.batch_size=7 model.optimizer=Adam data.redraw_noise=true",
    "model=deconv data.ny=8 data.length=16",
    "model=deconv data.ny=8 data.length=16 model.solver=amp",
]


def same_weights(first, second):
    torch.testing.assert_close(
        *(denoisers.load(run.folder).state_dict() for run in (first, second)), rtol=0, atol=1e-12
    )
    return True


def test_the_command_as_a_user_sees_it(spawn, tmp_path):
    runs = [spawn("model=linear data.alpha=2 data.n=64") for _ in range(2)]
    for process in runs:
        printed, noise = process.communicate()
        assert process.returncode == 0
        assert [line.split()[0] for line in printed.splitlines()] == [
            "measured",
            "predicted",
            "gap",
            "converged",
            "optimum",
            "output",
        ]
        assert noise.startswith("epoch") and len(noise.splitlines()) == 1
    folders = list(tmp_path.glob("outputs/*/*"))
    assert len(folders) == 2
    assert {path.name[:6] for path in folders[0].iterdir()} == {
        "result",
        "model.",
        "curves",
        "events",
    }


def test_tensorboard_has_every_curve_the_overlay_and_hparams(train):
    run = train(TINY)
    tags = run.events().Tags()
    assert {
        f"risk/{name}"
        for name in ("test", "train", "theory", "converged", "optimal", "cgmt", "cavity")
    } == set(tags["scalars"])
    assert "custom_scalars__config__" in tags["tensors"]
    assert len(run.events().PluginTagToContent("hparams")) == 2
    assert [event.step for event in run.events().Scalars("risk/test")] == [0, 1, 2, 3]
    assert run.curve("test")[0] == pytest.approx(1)
    assert torch.load(run.folder / "model.ckpt", weights_only=True)["format"] == run["format"] == 2


def test_the_hparams_table_has_the_columns_of_every_model(train):
    train(f"{TINY} model=linear model.lam=0.5", "logs/linear")
    train(f"{TINY} model=mlp", "logs/mlp")
    runs = plugin_event_multiplexer.EventMultiplexer().AddRunsFromDirectory("logs").Reload()
    provider = data_provider.MultiplexerDataProvider(runs, "logs")
    context = backend_context.Context(base_plugin.TBContext(data_provider=provider))
    request = api_pb2.GetExperimentRequest()
    table = get_experiment.Handler(RequestContext(), context, "", request).run()
    columns = {column.name for column in table.hparam_infos}
    assert {"names.model", "model.width", "model.lam"} <= columns
    assert {"risk/test", "risk/theory"} <= {metric.name.tag for metric in table.metric_infos}


def test_under_slurm_a_stray_checkpoint_is_ignored(train, monkeypatch):
    network = "model=mlp data.n=16 model.steps=20 model.epoch_steps=5"
    alone, other = train(network), train(f"{network} seed=1 trainer.max_epochs=3")
    Path("run").mkdir()
    for folder in (".", "run"):
        shutil.copy(other.folder / "model.ckpt", Path(folder, "hpc_ckpt_1.ckpt"))
    for name, value in ONE_SLURM_TASK.items():
        monkeypatch.setenv(name, value)
    assert same_weights(alone, train(network, "run"))


def test_one_slurm_task_still_gives_ddp_its_two_processes(spawn):
    Path("ranks.py").write_text(
        "import lightning, pathlib\n"
        "class Note(lightning.Callback):\n"
        "    def on_train_start(self, trainer, model):\n"
        "        pathlib.Path(f'rank-{trainer.global_rank}-of-{trainer.world_size}').touch()\n"
    )
    process = spawn(
        "model=mlp data.n=16 model.steps=4 trainer=ddp 'trainer.callbacks=[{_target_:ranks.Note}]'",
        env=os.environ | ONE_SLURM_TASK,
    )
    noise = process.communicate()[1]
    assert process.returncode == 0, noise
    assert {path.name for path in Path().glob("rank-*")} == {"rank-0-of-2", "rank-1-of-2"}


@pytest.mark.parametrize("setting", RESUMABLE)
def test_two_epochs_and_two_more_equal_four(train, setting):
    whole, half = train(f"{setting} trainer.max_epochs=4"), train(f"{setting} trainer.max_epochs=2")
    resumed = train(f"{setting} trainer.max_epochs=4 resume={half.folder}")
    assert same_weights(whole, resumed)
    assert resumed.curve("test") == pytest.approx(whole.curve("test"))
    with pytest.raises(SystemExit, match="other data"):
        train(f"{setting} trainer.max_epochs=4 resume={half.folder} data.sigma=0.2")


@pytest.mark.parametrize(
    "setting", ["model=mlp model.epoch_steps=5 model.steps=20", "trainer.max_epochs=4"]
)
def test_a_run_stopped_within_an_epoch_goes_on(train, setting):
    setting += " data.n=16 model.batch_size=7"
    whole, part = train(setting), train(f"{setting} trainer.max_steps=7")
    resumed = train(f"{setting} resume={part.folder}")
    assert (resumed["steps"], resumed["epochs"]) == (whole["steps"], whole["epochs"])
    assert resumed.curve("test") == pytest.approx(whole.curve("test"), rel=1e-5)
    assert part.curve("test")[-1] != pytest.approx(whole.curve("test")[-1], rel=1e-3)


@pytest.mark.parametrize("setting", RESUMABLE)
def test_an_interrupted_run_goes_on_from_its_folder(train, monkeypatch, setting):
    whole, save, epochs = (
        train(f"{setting} trainer.max_epochs=5"),
        checkpoints.LastCheckpoint.on_train_epoch_end,
        [],
    )

    def save_then_interrupt(self, trainer, model):
        save(self, trainer, model)
        epochs.append(trainer.current_epoch)
        if epochs == [0, 1]:
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(checkpoints.LastCheckpoint, "on_train_epoch_end", save_then_interrupt)
    handler = signal.getsignal(signal.SIGINT)
    with pytest.raises(SystemExit, match="130"):
        train(f"{setting} trainer.max_epochs=5", "cut")
    signal.signal(signal.SIGINT, handler)
    assert not Path("cut/result.json").exists()
    with pytest.raises(ValueError, match="not finished"):
        denoisers.load("cut/last.ckpt")
    resumed = train(f"{setting} trainer.max_epochs=5", "cut")
    assert epochs == [0, 1, 2, 3, 4]
    assert same_weights(whole, resumed) and resumed.curve("test") == pytest.approx(
        whole.curve("test")
    )


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_run_with_one_line_and_no_result(spawn, stop):
    process = spawn(
        "data.n=16 trainer.max_epochs=1000000 hydra.run.dir=run trainer.enable_progress_bar=false"
    )
    while not any(path.stat().st_size > 20_000 for path in Path().glob("run/events*")):
        assert process.poll() is None
        time.sleep(0.1)
    process.send_signal(stop)
    assert process.communicate()[1] == "interrupted; what was finished is kept\n"
    assert process.returncode == 130 and not Path("run/result.json").exists()


def test_max_steps_holds_for_the_spectral_solver(train):
    assert train("data.n=16 trainer.max_steps=3")["epochs"] == 3


def test_a_finished_run_is_never_overwritten(train):
    first = train(TINY, "run")
    with pytest.raises(SystemExit, match="holds the result of another run"):
        train(f"{TINY} seed=1", "run")
    assert train(TINY, "run") == first


def test_a_full_disk_leaves_nothing_partial(spawn):
    def small_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    process = spawn(
        "trainer.max_epochs=2 hydra.run.dir=run trainer.enable_progress_bar=false",
        preexec_fn=small_disk,
    )
    message = process.communicate()[1]
    assert process.returncode == 1 and len(message.splitlines()) == 1 and "model.ckpt" in message
    assert [path.name[:6] for path in Path("run").iterdir()] == ["events"]


def test_an_unwritable_folder_is_one_line(train):
    Path("file").touch()
    with pytest.raises(SystemExit, match="Not a directory"):
        train(TINY, "file/run")


@pytest.mark.parametrize(
    "setting", ["data.n=1000000", "data.n=12000", "model=mlp data.samples=50000000"]
)
def test_too_large_is_refused_with_its_memory_under_a_cap(spawn, setting):
    process = spawn(
        setting, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (8 * 10**9,) * 2)
    )
    message = process.communicate()[1]
    assert process.returncode == 1 and len(message.splitlines()) == 1 and "GB of memory" in message


@pytest.mark.parametrize(
    "call",
    [
        "launch --help",
        "launch data.alpha=-1",
        "launch model=linaer",
        "commands --help",
        "commands theory",
        "commands apply --help",
    ],
)
def test_quick_answers_do_not_import_torch(call):
    module, *arguments = call.split()
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", f"denoisers.cli.{module}", *arguments],
        capture_output=True,
        text=True,
    )
    assert (
        "denoisers.settings" in done.stderr
        and " torch\n" not in done.stderr
        and "Traceback" not in done.stderr
    )


def test_importing_the_package_and_its_layers_needs_no_lightning():
    code = "import sys; from denoisers import *; sys.exit('lightning' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    "setting",
    ["model=mlp model.steps=40 model.epoch_steps=10 model.batch_size=9", "trainer.max_epochs=4"],
)
def test_ddp_gives_the_single_process_metrics_once(train, spawn, setting):
    single = train(f"data.n=16 {setting}")
    process = spawn(f"data.n=16 {setting} trainer=ddp hydra.run.dir=ddp")
    printed, noise = process.communicate()
    assert process.returncode == 0, noise
    shared = type(single)(Path("ddp"))
    assert printed.count("measured") == 1 and len(list(Path("ddp").glob("events*"))) == 1
    assert shared.curve("test") == pytest.approx(single.curve("test"), rel=1e-4)


@pytest.mark.parametrize("name", sorted(path.stem for path in CONF.glob("experiment/*.yaml")))
def test_every_recipe_builds_and_runs_a_point(train, photos, name):
    smaller = {
        "deconv": "data.ny=8 data.delta=2 model.lam=1",
        "traini": f"data.path={photos} model=linear data.images=2",
    }
    swept = {
        "cgmt": "data.alpha=2 model.lam=1 seed=0",
        "phase_": "data.alpha=2 seed=0",
        "noisy_": "data.n=16 data.target_sigma=0.1 seed=0",
        "klug_h": "data.n=16 seed=0",
        "width": "model.width=8 model.lam=1 seed=0",
        "estima": "data.n=16 data.beta=2 seed=0",
        "alpha_": "data.alpha=2 data.beta=2 data.sigma=1",
        "sgd_ba": "data.n=16 model.batch_size=8 model.lr=0.01",
        "sgd_or": "data.n=64 model.lr=0.1 model.batches=independent seed=0",
        "sgd_fr": "data.n=32 data.alpha=2 data.redraw_noise=true",
        "vamp_t": "data.ny=8 data.delta=0.5 data.density=0.1 trainer.max_epochs=2",
        "vamp_p": "data.ny=8 model.prior_signals=4 seed=0 trainer.max_epochs=2",
        "relu_a": "data.n=16 data.alpha=2 trainer.max_epochs=10",
        "joint_r": "model.width=8 data.samples=16 seed=0",
        "joint_u": f"data.path={photos} model.width=6 model.steps=2 data.images=2 seed=0",
    }
    settings = next(given for start, given in (smaller | swept).items() if name.startswith(start))
    folder = train(f"experiment={name} {settings}")
    assert len(list(folder.glob("*/result.json"))) == 1 and (folder / "report/index.html").exists()
