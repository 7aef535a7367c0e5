"""Play a scripted text adventure against a small GPT-2 narrator that remembers recent turns."""

from dataclasses import dataclass

import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import GPT2Config, GPT2LMHeadModel, PreTrainedTokenizerFast

DEVICE = "cuda"
SETTING = "you stand in a dark tavern by the old harbour"
MOVES = [
    "look around the room",
    "ask the keeper about the ship",
    "buy a drink",
    "follow the sailor to the door",
    "open the chest with the key",
    "read the map",
]


@dataclass
class Decoding:
    max_new_tokens: int = 12
    min_new_tokens: int = 6
    top_k: int = 20
    temperature: float = 0.9


def load_narrator():
    words = ["<eos>", "<unk>", *sorted(set(" ".join([SETTING, *MOVES]).split()))]
    backend = Tokenizer(models.WordLevel({word: i for i, word in enumerate(words)}, unk_token="<unk>"))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="<eos>", unk_token="<unk>")
    config = GPT2Config(
        vocab_size=len(tokenizer),
        n_positions=64,
        n_embd=32,
        n_layer=2,
        n_head=2,
        bos_token_id=0,
        eos_token_id=0,
    )
    return GPT2LMHeadModel(config).to(DEVICE).eval(), tokenizer


class Story:
    def __init__(self, model, tokenizer, decoding):
        self.model = model
        self.tokenizer = tokenizer
        self.decoding = decoding
        self.opening = tokenizer.encode(SETTING)
        self.history = []

    def context(self):
        room = self.model.config.n_positions - len(self.opening)
        return self.opening + self.history[-room:]

    def play(self, move):
        self.history += self.tokenizer.encode(move)
        prompt = torch.tensor([self.context()], device=DEVICE)
        output = self.model.generate(
            prompt,
            attention_mask=torch.ones_like(prompt),
            do_sample=True,
            pad_token_id=self.tokenizer.eos_token_id,
            **vars(self.decoding),
        )
        reply = output[0, prompt.shape[1] :].tolist()
        self.history += reply
        return self.tokenizer.decode(reply, skip_special_tokens=True)


def main():
    torch.manual_seed(6)
    story = Story(*load_narrator(), Decoding())
    for move in MOVES:
        print(f"> {move}\n{story.play(move)}")


if __name__ == "__main__":
    main()
