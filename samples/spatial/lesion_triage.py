"""Fine-tune a skin lesion classifier on photographs pooled from three clinics."""

import lightning as L
import numpy as np
import pandas as pd
import timm
import torch
import torch.nn.functional as F
from torch.utils.data import DataLoader, Dataset

DEVICE = "cuda"
DIAGNOSES = ["keratosis", "melanoma", "nevus", "carcinoma"]


def clinic_export(rng, clinic, count, terms):
    return pd.DataFrame(
        {
            "photo": rng.integers(1_000_000, size=count),
            "clinic": clinic,
            "diagnosis": rng.choice(terms, count),
            "focus": rng.uniform(0.3, 1.0, count),
        }
    )


def build_manifest(rng):
    exports = [
        clinic_export(rng, "north", 90, DIAGNOSES),
        clinic_export(rng, "central", 70, DIAGNOSES),
        clinic_export(rng, "coast", 8, ["nevus", "Melanoma", "keratosis"]),
    ]
    table = pd.concat(exports, ignore_index=True)
    table["diagnosis"] = table["diagnosis"].str.strip()
    table["target"] = pd.Index(DIAGNOSES).get_indexer(table["diagnosis"])
    table = table[table["focus"] > 0.4].drop_duplicates("photo")
    return table.sample(frac=1, random_state=0).reset_index(drop=True)


class Lesions(Dataset):
    def __init__(self, table):
        self.photos = table["photo"].to_numpy()
        self.targets = table["target"].to_numpy()

    def __len__(self):
        return len(self.photos)

    def __getitem__(self, item):
        pixels = np.random.default_rng(self.photos[item]).random((3, 32, 32), dtype=np.float32)
        return torch.from_numpy(pixels), self.targets[item]


class Triage(L.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = timm.create_model("test_efficientnet", pretrained=False, num_classes=len(DIAGNOSES))

    def training_step(self, batch, batch_idx):
        images, targets = batch
        return F.cross_entropy(self.net(images), targets)

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), lr=1e-3)


def main():
    L.seed_everything(5)
    manifest = build_manifest(np.random.default_rng(5))
    print(manifest.groupby("clinic").size().to_dict())
    loader = DataLoader(Lesions(manifest), batch_size=16, shuffle=True, num_workers=2, drop_last=True)
    trainer = L.Trainer(
        accelerator=DEVICE,
        devices=1,
        max_epochs=2,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    trainer.fit(Triage(), loader)


if __name__ == "__main__":
    main()
