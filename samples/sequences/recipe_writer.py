"""Write recipe steps from lists of ingredients with a small GPT-2."""

from dataclasses import dataclass

import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import GenerationConfig, GPT2Config, GPT2LMHeadModel, PreTrainedTokenizerFast, set_seed

DEVICE = "cuda"
PANTRY = "flour eggs milk butter sugar salt rice beans onion garlic tomato basil lemon oil pepper"
METHOD = "ingredients steps mix chop boil fry bake stir serve add the and until then with for minutes"
REQUESTS = [
    ["eggs", "butter", "salt"],
    ["rice", "beans", "onion", "oil"],
    ["flour", "eggs", "milk", "sugar", "butter", "lemon"],
    ["rice", "beans", "onion", "garlic", "tomato", "basil", "lemon", "oil", "pepper", "salt"],
]


@dataclass
class Settings:
    context: int = 64
    prompt_tokens: int = 32
    recipe_tokens: int = 48
    temperature: float = 0.8


def build_tokenizer():
    words = ["<eos>", "<unk>", ",", ":", *PANTRY.split(), *METHOD.split(), *map(str, range(1, 400))]
    backend = Tokenizer(models.WordLevel({word: i for i, word in enumerate(words)}, unk_token="<unk>"))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    return PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="<eos>", pad_token="<eos>")


def build_model(tokenizer, settings):
    config = GPT2Config(
        vocab_size=len(tokenizer),
        n_positions=settings.context,
        n_embd=32,
        n_layer=2,
        n_head=4,
        bos_token_id=tokenizer.eos_token_id,
        eos_token_id=tokenizer.eos_token_id,
    )
    return GPT2LMHeadModel(config).to(DEVICE).eval()


@torch.no_grad()
def write_recipes(model, tokenizer, ingredients, settings):
    prompt = f"ingredients: {', '.join(ingredients)} steps:"
    inputs = tokenizer(prompt, truncation=True, max_length=settings.prompt_tokens, return_tensors="pt")
    sampling = GenerationConfig(
        max_new_tokens=settings.recipe_tokens,
        do_sample=True,
        temperature=settings.temperature,
        num_return_sequences=3,
        pad_token_id=tokenizer.pad_token_id,
    )
    output = model.generate(**inputs.to(DEVICE), generation_config=sampling)
    return tokenizer.batch_decode(output[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True)


def main():
    set_seed(0)
    settings = Settings()
    tokenizer = build_tokenizer()
    model = build_model(tokenizer, settings)
    for ingredients in REQUESTS:
        recipes = write_recipes(model, tokenizer, ingredients, settings)
        print(f"{len(ingredients)} ingredients: {max(recipes, key=len)[:60]}")


if __name__ == "__main__":
    main()
