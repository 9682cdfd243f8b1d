"""A pretend GPU for a CPU build of torch: real values, CUDA's rules, and counts of its work.

It refuses what CUDA refuses: an operation on tensors of both devices, a host generator, and a
wait or an upload while a graph is captured. It covers neither loading nor a GPU's own kernels.
"""

from collections import Counter
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from unittest import mock

import torch
import torch._dynamo  # It keeps what it finds in torch.cuda, so it must not find the stand-ins.
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

aten = torch.ops.aten
# torch holds this apart from "cpu", and gives it to no tensor of its own. So the device needs no
# backend to be registered, which would last for the whole process.
DEVICE = torch.device("cpu:0")
FREE_BYTES = 2**34

_COPIES = {aten.to, aten._to_copy, aten.copy_}
_INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
_WAITS = {
    *(aten.item, aten._local_scalar_dense, aten.is_nonzero, aten.equal, aten.allclose),
    *(aten.nonzero, aten.masked_select, aten._unique2, aten.bincount),
}


class DeviceTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values):
        with torch.inference_mode(values.is_inference()):
            tensor = cls._make_wrapper_subclass(
                cls, values.shape, values.stride(), values.storage_offset(),
                dtype=values.dtype, device=DEVICE,
            )  # fmt: skip
        tensor.host = values
        return tensor

    def tolist(self):
        return self.detach().cpu().tolist()

    def __repr__(self):
        return f"DeviceTensor({self.host})"

    @classmethod
    def __torch_dispatch__(cls, function, types, args=(), kwargs=None):
        return PretendGpu().__torch_dispatch__(function, types, args, kwargs)


class PretendGpu(TorchDispatchMode):
    """`operations` are those that launch a kernel, and `waits` those that stall the host."""

    def __init__(self):
        super().__init__()
        self.operations, self.waits, self.uploads = Counter(), Counter(), 0
        self._capturing = None

    def reset(self):
        self.operations, self.waits, self.uploads = Counter(), Counter(), 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        kwargs, kind = kwargs or {}, function.overloadpacket
        given = tree_leaves((args, kwargs))
        there = [t for t in given if isinstance(t, DeviceTensor)]
        here = [t for t in given if isinstance(t, torch.Tensor) and not _is_there(t)]
        stays = next((d == DEVICE for d in given if isinstance(d, torch.device)), bool(there))
        if kind is aten.copy_ or function is aten.to.other:
            stays = _is_there(args[kind is aten.to])
        if not (there or stays):
            return function(*args, **kwargs)
        may_mix = kind in _COPIES or (kind in _INDEXING and _is_there(args[0]))
        if there and any(t.dim() for t in here) and not may_mix:
            raise RuntimeError(f"Expected all tensors to be on the same device, in {function}.")
        if kwargs.get("generator") is not None:
            raise RuntimeError(f"Expected a generator of the device, in {function}.")
        call = partial(function, *tree_map(_on_host, args), **tree_map(_on_host, kwargs))
        result = call()
        uploads = may_mix and any(t.dim() for t in here) and stays
        if _waits(function, args, kwargs, uploads) or not stays:
            self._refuse_in_capture(function)
            self.waits[kind.__name__] += 1
        if uploads:
            self._refuse_in_capture(function)
            self.uploads += 1
        elif stays and (function._schema.is_mutable or not _is_view(result, there)):
            self.operations[kind.__name__] += 1
            if self._capturing:
                self._capturing.calls.append((call, () if function._schema.is_mutable else result))
        if kind in _COPIES and kind is not aten.copy_ and stays != _is_there(args[0]):
            result = result.clone()  # Two devices share no memory.
        known = {id(t.host): t for t in there}
        wrap = lambda t: known[id(t)] if id(t) in known else DeviceTensor(t)  # noqa: E731
        return tree_map_only(torch.Tensor, wrap, result) if stays else result

    def _refuse_in_capture(self, function):
        if self._capturing:
            raise RuntimeError(f"{function} is not permitted while a graph is captured.")

    @contextmanager
    def _capture(self, graph, **_options):
        self._capturing, graph.gpu = graph, self
        try:
            yield
        finally:
            self._capturing = None
        for _, results in graph.calls:  # A capture computes nothing.
            for result in tree_leaves(results):
                result.fill_(torch.nan if result.is_floating_point() else 0)


class _Graph:
    """As in a CUDA graph, a replay runs no Python, and uses the very tensors of the capture."""

    def __init__(self):
        self.gpu, self.calls = None, []

    def replay(self):
        self.gpu.operations["replay"] += 1
        for call, results in self.calls:
            for kept, new in zip(tree_leaves(results), tree_leaves(call()), strict=False):
                kept.copy_(new)


class _Stream:
    def wait_stream(self, other):
        """All work is done by the time that its call returns."""


class _MovingLater(TorchFunctionMode):
    """`torch.tensor` moves its result where no dispatch mode sees it."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        if function in (torch.tensor, torch.as_tensor) and (device := kwargs.pop("device", None)):
            return function(*args, **kwargs).to(device)
        return function(*args, **kwargs)


@contextmanager
def pretend_gpu():
    """Holds on this thread, until it is left. It gives the counts."""
    gpu = PretendGpu()
    cuda = {
        "mem_get_info": lambda *_: (FREE_BYTES, FREE_BYTES),
        "memory_reserved": lambda *_: 0,
        "memory_allocated": lambda *_: 0,
        "CUDAGraph": _Graph,
        "graph": gpu._capture,
        "graph_pool_handle": object,
        "Stream": _Stream,
        "current_stream": _Stream,
        "stream": nullcontext,
    }
    with mock.patch.multiple(torch.cuda, **cuda), _MovingLater(), gpu:
        yield gpu


def moved(backbone):
    """A backbone from `load_backbone`, on the device. Its model moves, with any peft layers."""
    for module in backbone.model.modules():
        for name, weight in list(module.named_parameters(recurse=False)):
            there = DeviceTensor(weight.detach())
            setattr(module, name, torch.nn.Parameter(there, weight.requires_grad))
        for name, buffer in list(module.named_buffers(recurse=False, remove_duplicate=False)):
            module._buffers[name] = DeviceTensor(buffer)
    return replace(backbone, precision=replace(backbone.precision, device=str(DEVICE)))


def _is_there(tensor):
    return isinstance(tensor, DeviceTensor)


def _on_host(value):
    if isinstance(value, torch.device):
        return torch.device("cpu")
    return value.host if _is_there(value) else value


def _waits(function, args, kwargs, uploads):
    kind = function.overloadpacket
    if uploads:
        named = dict(zip((a.name for a in function._schema.arguments), args, strict=False))
        return not (named | kwargs).get("non_blocking")
    by_mask = kind is aten.index and any(i is not None and i.dtype == torch.bool for i in args[1])
    return by_mask or kind in _WAITS


def _is_view(result, inputs):
    memory = {t.host.untyped_storage().data_ptr() for t in inputs}
    tensors = [t for t in tree_leaves(result) if isinstance(t, torch.Tensor)]
    return any(t.untyped_storage().data_ptr() in memory for t in tensors)
