"""A layer's attention for the whole batch, in one call."""

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from .batch import Batch, Watch
from .layers import Layer

# The narrowest values that the fused kernel takes.
_LEAST_WIDTH = 8


def attention_mask(batch: Batch, window: int | None) -> Tensor:
    """What is added to the attention logits: (rows, 1, queries or 1, keys)."""
    mask = batch.bias[:, None, None]
    if not window or mask.shape[-1] <= window:
        return mask
    columns = torch.arange(mask.shape[-1], device=mask.device)
    far = (batch.positions[:, None, :, None] - columns).abs() >= window
    return mask.masked_fill(far, -torch.inf)


def attend(
    layer: Layer, heads: Tensor, batch: Batch, mask: Tensor, pool: Tensor, watch: Watch | None
) -> tuple[Tensor, Tensor | None]:
    """Each token's result, and with a `watch` each row's Anchor Mass."""
    query, pairs = heads[:, : layer.heads], heads[:, layer.heads :]
    query = query.unflatten(0, batch.ids.shape).transpose(1, 2)
    if batch.stale_slots is None:
        pairs = pairs.unflatten(0, batch.ids.shape)
    else:
        pairs = pool.index_copy_(0, batch.stale_slots.flatten(), pairs)[batch.slots]
    if layer.key_heads < layer.heads:  # The fused kernels take grouped heads or a mask, not both.
        pairs = pairs.repeat_interleave(layer.heads // layer.key_heads, 2)
    key, value = pairs.transpose(1, 2).chunk(2, 1)
    attended = scaled_dot_product_attention(query, key, value, mask, scale=layer.scale)
    mass = _anchor_mass(query, key, mask, layer.scale, watch) if watch else None
    return attended.transpose(1, 2).reshape(len(heads), -1), mass


def _anchor_mass(
    query: Tensor, key: Tensor, mask: Tensor, scale: float | None, watch: Watch
) -> Tensor:
    """Attention over values that are 1 at the anchor gives the anchor's share of it."""
    marks = watch.anchors[:, None, :, None].repeat(1, key.shape[1], 1, _LEAST_WIDTH)
    shares = scaled_dot_product_attention(
        query.float(), key.float(), marks, mask.float(), scale=scale
    )
    return (shares[..., 0].mean(1) * watch.watchers).sum(1)
