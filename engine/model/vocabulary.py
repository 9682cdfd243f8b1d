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
        self.filler_id: int | None = added.get(self.family.filler or self.tokenizer.unk_token)
        self.mask_id: int = self.tokenizer.mask_token_id
        if checkpoint.config.get("mask_token_id") is not None:
            self.mask_id = checkpoint.config["mask_token_id"]
        if self.mask_id is None:
            raise InputError(
                f"{checkpoint.name} has no mask token. Set mask_token_id in its config."
            )
        self._plain = self._without_control_tokens()
        self._word = self.encode("a")
        before, after, closing = self.family.frame or self._chat_frame()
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

    def _chat_frame(self) -> tuple[str, str, str]:
        if self.family.is_generic and not self.tokenizer.chat_template:
            opening = self.tokenizer.cls_token or self.tokenizer.bos_token or ""
            closing = self.tokenizer.sep_token or self.tokenizer.eos_token or ""
            return f"{opening}Question:", "\nAnswer:", closing
        if not self.tokenizer.chat_template:
            return f"{self.tokenizer.bos_token or ''}Question:", "\nAnswer:", ""
        text = self.tokenizer.apply_chat_template(
            [{"role": "user", "content": _PLACEHOLDER}],
            tokenize=False,
            add_generation_prompt=True,
            enable_thinking=False,
        )
        before, _, after = text.partition(_PLACEHOLDER)
        return before, after, ""

    def _without_control_tokens(self) -> Tokenizer:
        spec = json.loads(self.tokenizer.backend_tokenizer.to_str())
        for token in spec["added_tokens"]:
            token["special"] = token["id"] in self.control_ids
        spec["truncation"] = spec["padding"] = None
        plain = Tokenizer.from_str(json.dumps(spec))
        plain.encode_special_tokens = True
        return plain
