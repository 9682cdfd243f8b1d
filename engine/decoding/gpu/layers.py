"""The known architectures as one kind of layer, over the loaded model's own modules.

A layer is two halves around its attention. Each half sees only a list of tokens, so one
compiled form of it serves every layer and every shape of batch.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .adapter_bank import Update, project


class Layer(torch.nn.Module):
    """`projections` are attention's inputs and output, then the feed-forward block's.

    Each is the linear layers that read one input.
    """

    def __init__(
        self,
        config: Any,
        attention: Any,
        norms: Sequence[torch.nn.Module],
        projections: Sequence[Sequence[torch.nn.Module]],
        activation: torch.nn.Module,
        rotation_kind: str | None = None,
    ) -> None:
        super().__init__()
        self.heads, self.head_width = config.num_attention_heads, attention.head_dim
        self.key_heads = getattr(config, "num_key_value_heads", self.heads)
        self.scale = getattr(attention, "scaling", None)
        self.window = getattr(attention, "sliding_window", None)
        self.rotation_kind = rotation_kind
        self.attention_norm, self.feed_forward_norm = norms
        self.query_norm: Any = getattr(attention, "q_norm", None)
        self.key_norm: Any = getattr(attention, "k_norm", None)
        self.projections: Any = torch.nn.ModuleList(map(torch.nn.ModuleList, projections))
        self.activation = activation

    def before_attention(
        self, hidden: Tensor, cos: Tensor, sin: Tensor, updates: Sequence[Update | None]
    ) -> Tensor:
        """Queries, keys and values side by side: (tokens, all their heads, width)."""
        heads = project(self.projections[0], self.attention_norm(hidden), updates[0])
        heads = heads.unflatten(1, (-1, self.head_width))
        turning = heads[:, : self.heads + self.key_heads]
        if self.query_norm is not None:
            query, key = turning[:, : self.heads], turning[:, self.heads :]
            query.copy_(self.query_norm(query))
            key.copy_(self.key_norm(key))
        halves = turning.unflatten(2, (2, -1))
        swapped = halves.flip(2)
        halves.mul_(cos).addcmul_(swapped, sin)
        return heads

    def after_attention(
        self, hidden: Tensor, attended: Tensor, updates: Sequence[Update | None]
    ) -> Tensor:
        hidden = hidden + project(self.projections[1], attended, updates[1])
        wide = project(self.projections[2], self.feed_forward_norm(hidden), updates[2])
        gate, value = wide.chunk(2, 1)
        return hidden + project(self.projections[3], self.activation(gate) * value, updates[3])


@dataclass(frozen=True)
class Network:
    embed: torch.nn.Module
    rotary: torch.nn.Module
    layers: list[Layer]
    # Applied in order, at the positions that are read.
    head: list[torch.nn.Module]

    def rotation(
        self, hidden: Tensor, positions: Tensor, kind: str | None
    ) -> tuple[Tensor, Tensor]:
        """RoPE's cosines and signed sines for a head's two halves: (tokens, 1, 2, width / 2)."""
        angles = self.rotary(hidden, positions.view(1, -1), *([kind] if kind else []))
        cos, sin = (part.reshape(len(hidden), 1, 2, -1) for part in angles)
        return cos, torch.stack([-sin[:, :, 0], sin[:, :, 1]], 2)


def _llama(model: Any) -> Network:
    layers = []
    for layer in model.model.layers:
        attention, mlp = layer.self_attn, layer.mlp
        projections = (
            [attention.q_proj, attention.k_proj, attention.v_proj],
            [attention.o_proj],
            [mlp.gate_proj, mlp.up_proj],
            [mlp.down_proj],
        )
        norms = layer.input_layernorm, layer.post_attention_layernorm
        layers.append(Layer(model.config, attention, norms, projections, mlp.act_fn))
    body = model.model
    return Network(body.embed_tokens, body.rotary_emb, layers, [body.norm, model.lm_head])


def _modernbert(model: Any) -> Network:
    layers = []
    for layer in model.model.layers:
        attention, mlp, kind = layer.attn, layer.mlp, layer.attention_type
        projections = [attention.Wqkv], [attention.Wo], [mlp.Wi], [mlp.Wo]
        norms = layer.attn_norm, layer.mlp_norm
        layers.append(Layer(model.config, attention, norms, projections, mlp.act, kind))
    body, head = model.model, model.head
    after = [body.final_norm, head.dense, head.act, head.norm, model.decoder]
    return Network(body.embeddings, body.rotary_emb, layers, after)


NETWORKS: dict[str, Callable[[Any], Network]] = {
    **dict.fromkeys(("LlamaForCausalLM", "Qwen2ForCausalLM", "Qwen3ForCausalLM"), _llama),
    "ModernBertForMaskedLM": _modernbert,
}
