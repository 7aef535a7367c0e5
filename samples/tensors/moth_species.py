import lightning as L
import numpy as np
import pandas as pd
import timm
import torch
from lightning.fabric.plugins.environments import LightningEnvironment
from torch.utils.data import DataLoader, Dataset

DEV = "cuda"


def load_catalog():
    counts = [14, 12, 15, 2, 11, 13, 12, 16, 10, 5]
    species = np.repeat([f"noctua_{i:02d}" for i in range(len(counts))], counts)
    frame = pd.DataFrame({"photo": np.arange(len(species)), "species": pd.Categorical(species)})
    seen = frame.groupby("species", observed=True)["photo"].transform("size")
    frame = frame[seen >= 5].copy()
    frame["label"] = frame["species"].cat.codes
    return frame.reset_index(drop=True)


class Photos(Dataset):
    def __init__(self, frame):
        self.frame = frame

    def __len__(self):
        return len(self.frame)

    def __getitem__(self, i):
        row = self.frame.iloc[i]
        image = torch.randn(3, 64, 64, generator=torch.Generator().manual_seed(int(row.photo)))
        return image, int(row.label)


class Classifier(L.LightningModule):
    def __init__(self, classes):
        super().__init__()
        self.net = timm.create_model("resnet10t", pretrained=False, num_classes=classes)

    def training_step(self, batch, batch_idx):
        images, labels = batch
        return torch.nn.functional.cross_entropy(self.net(images), labels)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.01, momentum=0.9)


def main():
    L.seed_everything(4)
    catalog = load_catalog()
    model = Classifier(catalog["species"].nunique())
    loader = DataLoader(Photos(catalog), batch_size=6, shuffle=True, num_workers=2)
    trainer = L.Trainer(accelerator=DEV, devices=1, max_epochs=1, logger=False, enable_checkpointing=False,
                        enable_progress_bar=False, enable_model_summary=False, plugins=[LightningEnvironment()])
    trainer.fit(model, loader)


if __name__ == "__main__":
    main()
