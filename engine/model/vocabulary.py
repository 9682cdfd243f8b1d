"""A backbone's tokenizer, with one rule on top: typed text is never a control token."""

import json
from functools import cached_property

import transformers
from tokenizers import Tokenizer

from ..common.errors import InputError
from ..common.hashing import content_hash
from .checkpoint import Checkpoint

# Stands in for the prompt in a chat template, so that the template never sees typed text.
_PLACEHOLDER = "\ue000"


class Vocabulary:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self.family = checkpoint.family
        try:
            stock = getattr(transformers, self.family.tokenizer_class)
            self.tokenizer = stock.from_pretrained(checkpoint.folder, trust_remote_code=False)
        except Exception as error:  # tokenizers raises bare Exceptions.
            raise InputError(
                f"The tokenizer of {checkpoint.name} cannot be read. Download the model again."
            ) from error
        if not hasattr(self.tokenizer, "backend_tokenizer"):
            raise InputError(
                f"{checkpoint.name} has no fast tokenizer. Choose a model with a tokenizer.json."
            )
        self.size = len(self.tokenizer)
        added = self.tokenizer.get_added_vocab()
        # Runs of spaces are added tokens too, but they are text.
        self.control_ids = {token_id for token, token_id in added.items() if token.strip()}
        self.end_ids = [added[token] for token in self.family.end_tokens if token in added]
        if self.family.is_decoder and not self.end_ids and self.tokenizer.eos_token in added:
            self.end_ids = [added[self.tokenizer.eos_token]]
        self.filler_id: int | None = added.get(self.family.filler or self.tokenizer.unk_token)
        self.mask_id = self._find_mask(checkpoint)
        self._plain = self._without_control_tokens()
        self._word = self.encode("a")
        before, after, closing = self._frame(checkpoint.name)
        self._before, self._after = self._encode_markup(before), self._encode_markup(after)
        self.closing_ids = self._encode_markup(closing)
        # After "Answer:" a word starts with a space; after a chat header it does not.
        self.lead = "" if after[-1:].isspace() else " "

    def encode(self, text: str) -> list[int]:
        encoding = self._plain.encode(text, add_special_tokens=False)
        for token, (start, stop) in zip(encoding.ids, encoding.offsets, strict=True):
            # A SentencePiece model holds its control tokens as ordinary pieces too.
            if token in self.control_ids and token != self.tokenizer.unk_token_id:
                cut = (start + stop) // 2
                if 0 < cut < len(text):
                    return self.encode(text[:cut]) + self.encode(text[cut:])
        return encoding.ids

    def decode(self, token_ids: list[int]) -> str:
        """The text as it reads after a word. Alone, some tokenizers would drop its first space."""
        return self._plain.decode(self._word + token_ids, skip_special_tokens=False)[1:]

    def encode_prompt(self, prompt: str) -> list[int]:
        return self._before + self.encode(self.lead + prompt.strip()) + self._after

    @cached_property
    def hash(self) -> str:
        """Equal for two tokenizers whose ids stand for the same tokens."""
        return content_hash(sorted(self.tokenizer.get_vocab().items()))

    @cached_property
    def pieces(self) -> list[str]:
        """The text of each token alone."""
        texts = self._plain.decode_batch([[*self._word, i] for i in range(self.size)], False)
        return [text[1:] for text in texts]

    def _encode_markup(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False)

    def _find_mask(self, checkpoint: Checkpoint) -> int:
        config = checkpoint.config
        named = config.get("mask_token_id"), self.tokenizer.mask_token_id, self.family.mask_id
        mask_id = next((each for each in named if each is not None), None)
        rows = config.get("embedding_size") if self.family.config_names else None
        if type(mask_id) is not int or not 0 <= mask_id < (rows or config.get("vocab_size", 2**31)):
            raise InputError(
                f"{checkpoint.name} has no mask token among its embeddings. "
                "Set mask_token_id in its config."
            )
        return mask_id

    def _frame(self, name: str) -> tuple[str, str, str]:
        """The text before the prompt, after it, and after the canvas."""
        family, tokenizer = self.family, self.tokenizer
        if tokenizer.chat_template and not family.ignores_chat_template:
            return *self._chat_frame(name), family.frame[2] if family.frame else ""
        if family.frame:
            return family.frame
        if family.is_generic:
            opening = tokenizer.cls_token or tokenizer.bos_token or ""
            closing = tokenizer.sep_token or tokenizer.eos_token or ""
            return f"{opening}Question:", "\nAnswer:", closing
        return f"{tokenizer.bos_token or ''}Question:", "\nAnswer:", ""

    def _chat_frame(self, name: str) -> tuple[str, str]:
        try:
            before, after = self.tokenizer.apply_chat_template(
                [{"role": "user", "content": _PLACEHOLDER}],
                tokenize=False,
                add_generation_prompt=True,
                enable_thinking=False,
                date_string="26 Jul 2024",  # or Llama 3.2 writes today's, and no seed repeats
            ).split(_PLACEHOLDER)
        except Exception as error:  # A template can raise anything.
            raise InputError(
                f"The chat template of {name} does not place one user's message. "
                "Mend it or remove it."
            ) from error
        return before, after

    def _without_control_tokens(self) -> Tokenizer:
        spec = json.loads(self.tokenizer.backend_tokenizer.to_str())
        for token in spec["added_tokens"]:
            token["special"] = token["id"] in self.control_ids
        spec["truncation"] = spec["padding"] = None
        plain = Tokenizer.from_str(json.dumps(spec))
        plain.encode_special_tokens = True
        return plain
