"""The engine as a model of lm-evaluation-harness, registered there as `graftlab`."""

import random
from typing import Any

from lm_eval.api.model import LM
from lm_eval.api.registry import register_model
from tqdm import tqdm

from ..engine.common.errors import InputError
from ..engine.engine import Engine, LocalSystem
from ..engine.model.sampler import Sampler
from .losses.examples import Example
from .losses.span_loss import elbo_loss

_DEFAULT_TOKENS = 256


@register_model("graftlab")
class GraftlabLM(LM):
    """`settings` change the sampler. With `chat`, a context is framed as the user's turn.

    A likelihood is the mean of `draws` draws of the ELBO, which bounds it from below.
    """

    def __init__(
        self,
        pretrained: str | LocalSystem | None = None,
        adapter: str | None = None,
        quantization: str = "auto",
        dtype: str = "auto",
        chat: bool = False,
        draws: int = 32,
        **settings: Any,
    ) -> None:
        super().__init__()
        for own in ("batch_size", "max_batch_size", "device"):  # the engine chooses these
            settings.pop(own, None)
        if type(draws) is not int or draws < 1:
            raise InputError(f"draws must be a whole number of 1 or more, not {draws!r}.")
        if not isinstance(pretrained, LocalSystem):
            engine = Engine.load(pretrained, quantization or "none", dtype)
            pretrained = engine.system("graftlab", adapter, **settings)
        self._system, self._chat, self._draws = pretrained, chat, draws
        self.cut_contexts = 0
        backbone = pretrained.engine.backbone
        self._vocabulary = backbone.vocabulary
        self._cap = min(pretrained.sampler.max_length, backbone.max_length)

    def generate_until(self, requests: list[Any]) -> list[str]:
        return self._each("generate_until", requests, self._generate)

    def loglikelihood(self, requests: list[Any]) -> list[tuple[float, bool]]:
        return self._each("loglikelihood", requests, self._likelihood)

    def loglikelihood_rolling(self, requests: list[Any]) -> list[float]:
        return self._each("loglikelihood_rolling", requests, self._rolling)

    def _each(self, kind: str, requests: list[Any], answer: Any) -> list[Any]:
        answers = []
        for request in tqdm(requests, desc=kind):
            answers.append(answer(*request.args))
            self.cache_hook.add_partial(kind, request.args, answers[-1])
        return answers

    def _generate(self, context: str, options: dict[str, Any]) -> str:
        vocabulary, sampler = self._vocabulary, self._system.sampler
        length = min(int(options.get("max_gen_toks", _DEFAULT_TOKENS)), self._cap // 2)
        seed = 0
        if options.get("do_sample"):
            sampler = sampler.but(
                **{k: options[k] for k in ("temperature", "top_p") if k in options}
            )
            seed = random.getrandbits(32)  # the harness seeds this, and repeats must differ
        else:
            sampler = sampler.but(temperature=0.0)
        written = self._fill(self._context(context, length), length, sampler, seed)
        ends = [i for i, token in enumerate(written) if token in vocabulary.control_ids]
        text = vocabulary.decode(written[: ends[0] if ends else None])
        stops = options.get("until") or []
        for stop in filter(None, [stops] if isinstance(stops, str) else stops):
            text = text.partition(stop)[0]
        return text

    def _likelihood(self, context: str, continuation: str) -> tuple[float, bool]:
        target = self._vocabulary.encode(continuation)
        if not target:
            return 0.0, True
        before = self._context(context, len(target))
        return self._elbo(before, target, context), self._is_greedy(before, target)

    def _rolling(self, text: str) -> float:
        """In windows of half the cap, each given the text before it."""
        ids, size = self._vocabulary.encode(text), self._cap // 2
        windows = ((ids[:start], ids[start : start + size]) for start in range(0, len(ids), size))
        return sum(
            self._elbo(self._fit(self._opening(), seen, len(part)), part, text)
            for seen, part in windows
        )

    def _elbo(self, before: list[int], target: list[int], key: str) -> float:
        ids = [*before, *target, *self._vocabulary.closing_ids]
        example = Example(ids, list(range(len(before), len(before) + len(target))), [])
        draws = 1 if len(target) == 1 else self._draws  # one token has one mask: that is exact
        return -len(target) * elbo_loss(self._system, example, draws, key)

    def _is_greedy(self, before: list[int], target: list[int]) -> bool:
        """Left to right, stopping at the first token that the model would not have written."""
        vocabulary, system = self._vocabulary, self._system
        for done, token in enumerate(target):
            masks = [vocabulary.mask_id] * (len(target) - done)
            ids = [*before, *target[:done], *masks, *vocabulary.closing_ids]
            if (
                system.engine.logits(ids, adapter=system.adapter)[len(before) + done].argmax()
                != token
            ):
                return False
        return True

    def _fill(self, before: list[int], length: int, sampler: Sampler, seed: int) -> list[int]:
        ids = [*before, *[self._vocabulary.mask_id] * length, *self._vocabulary.closing_ids]
        filled = self._system.engine.denoise(ids, sampler, len(before), self._system.adapter, seed)
        return filled[len(before) : len(before) + length]

    def _context(self, text: str, answer_tokens: int) -> list[int]:
        if self._chat:
            framed = self._vocabulary.encode_prompt(text)
            return self._fit(framed[:1], framed[1:], answer_tokens)
        return self._fit(self._opening(), self._vocabulary.encode(text), answer_tokens)

    def _opening(self) -> list[int]:
        tokenizer = self._vocabulary.tokenizer
        opening = (tokenizer.cls_token_id, tokenizer.bos_token_id, tokenizer.eos_token_id)
        return [token for token in opening if token is not None][:1]

    def _fit(self, opening: list[int], ids: list[int], answer_tokens: int) -> list[int]:
        """As the harness's own models do, a long context loses its start."""
        room = self._cap - answer_tokens - len(opening) - len(self._vocabulary.closing_ids)
        if room < 0:
            raise InputError(f"An answer has {answer_tokens} tokens. Raise the setting max_length.")
        if len(ids) > room:
            self.cut_contexts += 1
        return opening + ids[max(0, len(ids) - room) :]
