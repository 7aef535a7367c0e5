"""Classify photographs of vine leaves by disease."""

import tempfile
from pathlib import Path

import lightning as L
import numpy as np
import timm
import torch
import torch.nn.functional as F
from torch.utils.data import DataLoader, Dataset

DEVICE = "cuda"
DISEASES = ["black_rot", "esca", "healthy", "leaf_blight", "mildew"]
SIZE = 32


def unpack_photos(root, rng):
    for number, disease in enumerate(DISEASES):
        (root / disease).mkdir()
        for shot in range(16):
            photo = rng.normal(70 + 25 * number, 30, (SIZE, SIZE, 3)).clip(0, 255).astype(np.uint8)
            np.save(root / disease / f"{shot:03d}.npy", photo)
    (root / "LICENSE.txt").write_text("For research use.\n")


class LeafPhotos(Dataset):
    def __init__(self, root):
        self.classes = sorted(entry.name for entry in root.iterdir())
        self.class_to_idx = {name: number for number, name in enumerate(self.classes)}
        self.samples = [(path, self.class_to_idx[path.parent.name]) for path in sorted(root.glob("*/*.npy"))]

    def __len__(self):
        return len(self.samples)

    def __getitem__(self, item):
        path, label = self.samples[item]
        image = torch.from_numpy(np.load(path)).permute(2, 0, 1).float() / 255
        if torch.rand(()) < 0.5:
            image = image.flip(2)
        return (image - 0.45) / 0.25, label


class LeafClassifier(L.LightningModule):
    def __init__(self, num_classes, lr=1e-3):
        super().__init__()
        self.lr = lr
        self.backbone = timm.create_model(
            "resnet10t", pretrained=False, num_classes=num_classes, channels=(16, 32, 48, 64)
        )

    def training_step(self, batch, batch_idx):
        images, labels = batch
        logits = self.backbone(images)
        loss = F.cross_entropy(logits, labels)
        self.log("accuracy", (logits.argmax(1) == labels).float().mean(), on_step=False, on_epoch=True)
        return loss

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), lr=self.lr, weight_decay=0.05)


def main():
    L.seed_everything(1, workers=True)
    with tempfile.TemporaryDirectory() as folder:
        unpack_photos(Path(folder), np.random.default_rng(1))
        loader = DataLoader(LeafPhotos(Path(folder)), batch_size=8, shuffle=True, num_workers=2)
        trainer = L.Trainer(
            accelerator=DEVICE,
            devices=1,
            max_epochs=2,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        trainer.fit(LeafClassifier(len(DISEASES)), loader)
    print(f"training accuracy {trainer.callback_metrics['accuracy']:.0%}")


if __name__ == "__main__":
    main()
