"""An open model in this process. Its answer is read from the probabilities of its first token.

So even a model too small to write JSON gives a valid answer, and a score has finer steps than ten.
"""

import asyncio
import json
import logging
import threading
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

from roboproctor.critic.backends.model import Model, Reply, Send
from roboproctor.critic.episodes.view import Part
from roboproctor.critic.hub import loaded_commit
from roboproctor.critic.questions.forms import Form
from roboproctor.errors import BadInput
from roboproctor.llm.errors import FatalModelError, Rejected
from roboproctor.llm.prices import Usage

log = logging.getLogger(__name__)

DEFAULT = "Qwen/Qwen3-VL-8B-Instruct"
MAX_REASON_TOKENS = 48

# By kind of form: how to ask, and what each allowed first word stands for.
_CHOICES: dict[str, tuple[str, dict[str, Any]]] = {
    "fraction": ("one digit, from 0 for none of it to 9 for all of it", {str(d): d / 9 for d in range(10)}),
    "letter": ("the letter A or B", {"A": "A", "B": "B"}),
    "flag": ("Yes or No", {"Yes": True, "No": False}),
}


class LocalModel(Model):
    max_jobs = 1

    def __init__(self, name: str, max_tokens: int) -> None:
        self._repository, _, self._revision = (name.partition(":")[2] or DEFAULT).partition("@")
        self.name = f"hf:{name.partition(':')[2] or DEFAULT}"
        self.max_tokens = min(max_tokens, MAX_REASON_TOKENS)
        self.identity = {"model": self.name, "max_tokens": self.max_tokens}
        self._network: Any = None
        self._processor: Any = None
        self._turn = threading.Lock()

    def closing(self, form: Form) -> str:
        return f"{form.question} Answer with {_CHOICES[form.kind][0]}, and then give the reason.{form.naming}"

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Send]:
        if self._network is None:
            await asyncio.to_thread(self._load)
        yield lambda parts, form: asyncio.to_thread(self._answer, parts, form)

    def _load(self) -> None:
        log.info("Loading %s.", self.name)
        try:
            import torch
            from transformers import AutoModelForImageTextToText, AutoProcessor

            where = {"pretrained_model_name_or_path": self._repository, "revision": self._revision or None}
            self._processor = AutoProcessor.from_pretrained(**where)
            accelerator = torch.accelerator.current_accelerator(check_available=True)
            network = AutoModelForImageTextToText.from_pretrained(
                **where, dtype="auto" if accelerator else torch.float32
            )
            self._network = network.to(accelerator or "cpu").eval()
        except ImportError as error:
            raise BadInput(
                f"{self.name} needs the `hf` extra. In a clone: pip install '.[hf]' ({str(error).strip()})"
            ) from None
        except (OSError, ValueError, RuntimeError) as error:
            raise BadInput(f"{self.name} cannot be loaded as a vision-language model: {error}") from None

    def _answer(self, parts: Sequence[Part], form: Form) -> Reply:
        import torch

        tokenizer, meanings = self._processor.tokenizer, _CHOICES[form.kind][1]
        words = self._first_tokens(list(meanings))
        bridge = tokenizer.encode(". Reason:", add_special_tokens=False)
        with self._turn, torch.inference_mode():
            try:
                inputs = self._encode(parts)
                start = inputs["input_ids"].shape[1]

                def constrain(so_far: Any, scores: Any) -> Any:
                    at = so_far.shape[1] - start
                    if at > len(bridge):
                        return scores
                    allowed = [bridge[at - 1]] if at else list(words)
                    kept = torch.full_like(scores, -torch.inf)
                    kept[:, allowed] = scores[:, allowed]
                    return kept

                made = self._network.generate(
                    **inputs,
                    do_sample=False,
                    max_new_tokens=1 + len(bridge) + self.max_tokens,
                    logits_processor=[constrain],
                    output_logits=True,
                    return_dict_in_generate=True,
                )
            except torch.OutOfMemoryError:
                raise FatalModelError("the model ran out of memory; lower --frames or --size") from None
            except (ValueError, RuntimeError, IndexError) as error:
                raise Rejected(f"the model could not take this request ({error})") from None
        shares = made.logits[0][0, list(words)].double().softmax(0).tolist()
        chances = dict.fromkeys(meanings, 0.0)
        for word, share in zip(words.values(), shares, strict=True):
            chances[word] += share
        if form.kind == "fraction":
            value = round(sum(meanings[word] * chance for word, chance in chances.items()), 4)
        else:
            value = meanings[max(chances, key=chances.__getitem__)]
        new = made.sequences[0, start:]
        answer = {
            form.field: value,
            "reason": tokenizer.decode(new[1 + len(bridge) :], skip_special_tokens=True).strip(),
            "probabilities": {word: round(chance, 6) for word, chance in chances.items()},
        }
        commit = loaded_commit(self._repository, self._revision or None)
        return Reply(
            json.dumps(answer), Usage(start, len(new)), served_by=commit and f"{self._repository}@{commit}"
        )

    def _first_tokens(self, words: Sequence[str]) -> dict[int, str]:
        """Each token that is one of `words`. Chat templates differ in whether a space comes before it."""
        found = {}
        for word in words:
            for spelling in (word, f" {word}"):
                tokens = self._processor.tokenizer.encode(spelling, add_special_tokens=False)
                if len(tokens) == 1:
                    found[tokens[0]] = word
        if missing := set(words) - set(found.values()):
            raise FatalModelError(f"the model has no single token for {min(missing)!r}")
        return found

    def _encode(self, parts: Sequence[Part]) -> Any:
        processor = self._processor
        content = [
            {"type": "text", "text": self._plain(p)} if isinstance(p, str) else {"type": "image"}
            for p in parts
        ]
        text = processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True
        )
        images = [part.decode() for part in parts if not isinstance(part, str)]
        # SmolVLM would blow each frame up into 17 tiles, at 17 times the cost. A montage does need them.
        tiling = {"do_image_splitting": len(images) == 1}
        options = tiling if hasattr(processor.image_processor, "do_image_splitting") else {}
        inputs = processor(
            text=[text], images=[images], return_tensors="pt", add_special_tokens=False, **options
        )
        return inputs.to(self._network.device, self._network.dtype)

    def _plain(self, text: str) -> str:
        """A task that spells one of the model's control tokens, such as <image>, stays text."""
        for token in self._processor.tokenizer.get_added_vocab():
            text = text.replace(token, f"{token[0]} {token[1:]}") if token.strip() else text
        return f"{text}\n"
