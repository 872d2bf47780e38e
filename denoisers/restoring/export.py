"""Writing a fitted model as ONNX."""

import copy
import logging
import warnings
from pathlib import Path

import torch

from denoisers.errors import UserError
from denoisers.io.storage import atomic
from denoisers.layers.portable import Portable
from denoisers.layers.psf import Deblur
from denoisers.layers.restorer import Restorer
from denoisers.layers.unet import UNet

_TRACED_SIDES = (37, 41, 45)  # odd and unequal, so that the graph can assume nothing of them


def export_onnx(model: Restorer, path: Path) -> None:
    """Writes one file that maps `noisy` to `restored`, both float32 (batch, channels, *space).

    The batch is free, and so are the spatial sizes unless the model takes only whole samples. The
    graph assumes the noise level of training. A U-Net for white noise also has the optional scalar
    input `sigma`.

    Args:
        model: What `fit` or `load` returned.
        path: The file to write.

    Example:
        export_onnx(denoisers.load("model.ckpt"), Path("model.onnx"))
    """
    try:
        import onnx
        import onnxscript  # noqa: F401  (torch's exporter needs it)
    except ImportError as error:
        raise UserError("exporting needs: pip install onnx onnxscript") from error
    layout, network = model.layout, copy.deepcopy(model.network).cpu().float()
    if layout.patch is None or isinstance(network, Deblur):
        raise UserError("deconvolution solves a system for each input's size, which ONNX cannot")
    free = layout.cut or layout.reach is not None
    space = _TRACED_SIDES[: len(layout.space)] if free else layout.space
    axes = {0: "batch"} | dict(enumerate(layout.axes * free, 2))
    inputs = {"noisy": torch.zeros(2, layout.channels, *space)}
    if isinstance(network, UNet) and network.white:
        inputs["sigma"] = torch.tensor(network.sigma)

    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it reports that torchvision is absent
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                Portable(Restorer(network, layout, model.units)).eval(),
                tuple(inputs.values()),
                input_names=list(inputs),
                output_names=["restored"],
                dynamic_shapes=(axes, None)[: len(inputs)],
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        reason = str(error.__cause__ or error).splitlines()[0]
        raise UserError(f"this network cannot be exported: {reason}") from error
    assert program is not None
    written = program.model_proto
    if "sigma" in inputs:  # an input that has a stored value may be left out
        level = onnx.numpy_helper.from_array(inputs["sigma"].numpy(), "sigma")
        written.graph.initializer.append(level)
    for node in written.graph.node:
        del node.metadata_props[:]  # stack traces, with this machine's paths
    with atomic(path) as partial:
        partial.write_bytes(written.SerializeToString())
