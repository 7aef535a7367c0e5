"""Learn to turn the spelling of place names into phonemes."""

import random
import string

import lightning as L
import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader

DEVICE = "cuda"
SPECIALS = ["<pad>", "<s>", "</s>"]
LETTERS = SPECIALS + list(string.ascii_lowercase)
ARPABET = "AA AE AH B D EH ER F G HH IH IY K L M N OW P R S T UW V W Y Z CH SH TH"
PHONEMES = SPECIALS + ARPABET.split()
SYLLABLES = {
    "bar": "B AA R",
    "ton": "T AH N",
    "ley": "L IY",
    "wick": "W IH K",
    "ham": "HH AE M",
    "den": "D EH N",
    "mor": "M OW R",
    "field": "F IY L D",
    "worth": "W ER TH",
}


def lexicon_entry():
    parts = random.choices(list(SYLLABLES), weights=[20] * 8 + [1], k=random.randint(2, 3))
    sounds = ["<s>", *" ".join(SYLLABLES[part] for part in parts).split(), "</s>"]
    spelling = [LETTERS.index(letter) for letter in "".join(parts)]
    return torch.tensor(spelling), torch.tensor([PHONEMES.index(sound) for sound in sounds])


def collate(entries):
    return [pad_sequence(side, batch_first=True) for side in zip(*entries, strict=True)]


class Pronouncer(L.LightningModule):
    def __init__(self, source_size, target_size, width=32):
        super().__init__()
        self.source_embedding = nn.Embedding(source_size, width, padding_idx=0)
        self.encoder = nn.GRU(width, width, batch_first=True)
        self.target_embedding = nn.Embedding(source_size, width, padding_idx=0)
        self.decoder = nn.GRU(width, width, batch_first=True)
        self.head = nn.Linear(width, target_size)

    def forward(self, spelling, sounds):
        _, state = self.encoder(self.source_embedding(spelling))
        hidden, _ = self.decoder(self.target_embedding(sounds), state)
        return self.head(hidden)

    def training_step(self, batch, batch_idx):
        spelling, sounds = batch
        logits = self(spelling, sounds[:, :-1])
        loss = F.cross_entropy(logits.flatten(0, 1), sounds[:, 1:].flatten(), ignore_index=0)
        self.log("loss", loss)
        return loss

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=1e-2)


def main():
    L.seed_everything(1)
    lexicon = [lexicon_entry() for _ in range(320)]
    loader = DataLoader(lexicon, batch_size=16, shuffle=True, collate_fn=collate, num_workers=1)
    trainer = L.Trainer(
        accelerator=DEVICE,
        devices=1,
        max_epochs=2,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    trainer.fit(Pronouncer(len(LETTERS), len(PHONEMES)), loader)
    print(f"loss {trainer.callback_metrics['loss']:.3f}")


if __name__ == "__main__":
    main()
