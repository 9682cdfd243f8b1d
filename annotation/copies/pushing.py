"""Put an adapter on the Hub, from where its id loads it."""

import logging

import yaml

from ...engine.common.errors import InputError
from ...engine.common.hub import calling_hub
from ...engine.model.adapter_names import FILES, HUB_ID, AdapterName

_CARD = "README.md"

log = logging.getLogger(__name__)


def push_adapter(adapter: AdapterName, repository: str, public: bool = False) -> str:
    """Returns the name that loads this very version. A round's preferences are never sent."""
    from huggingface_hub import CommitOperationAdd, CommitOperationDelete

    if not (named := HUB_ID.fullmatch(repository)) or named["revision"]:
        raise InputError(f"Write the repository as OWNER/NAME, not {repository!r}.")
    folder, model = adapter.weights.parent, adapter.trained_on or ""
    own = [name for name in FILES if (folder / name).is_file()]
    if is_local := not HUB_ID.fullmatch(model):
        log.warning("Its backbone has no Hub id, so whoever loads it must give --model.")
    advice = "Sign in with `hf auth login` or set HF_TOKEN, with a token that may write to it."
    with calling_hub(f"Nothing was pushed to {repository}", advice) as hub:
        hub.create_repo(repository, private=not public, exist_ok=True)
        about = hub.repo_info(repository)
        there = {file.rfilename for file in about.siblings or ()}
        if not (about.private or public):
            raise InputError(f"{repository} is public. To publish the adapter, add --public.")
        if "config.json" in there:
            raise InputError(f"{repository} holds a whole model. Name another repository.")
        if public and about.private:
            log.warning("%s is private, and stays so until you change its settings.", repository)
        changes: list[CommitOperationAdd | CommitOperationDelete] = [
            *(CommitOperationAdd(name, folder / name) for name in own),
            *(CommitOperationDelete(name) for name in there & {*FILES} - {*own}),
        ]
        if _CARD not in there:
            card = _card(repository, None if is_local else model)
            changes.append(CommitOperationAdd(_CARD, card.encode()))
        commit = hub.create_commit(repository, changes, commit_message=f"Add {adapter.short_name}")
    return f"{repository}@{commit.oid}"


def _card(repository: str, model: str | None) -> str:
    header = {"library_name": "peft", "tags": ["graftlab", "lora"]}
    return (
        f"---\n{yaml.safe_dump(header | ({'base_model': model} if model else {}))}---\n\n"
        "A LoRA adapter for a masked diffusion language model. To try it with graftlab:\n\n"
        f"```sh\ngraftlab serve --adapter {repository}\n```\n"
    )
