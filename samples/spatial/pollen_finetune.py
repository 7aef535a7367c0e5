"""Fine-tune last season's pollen classifier on this season's slides."""

import lightning as L
import timm
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

DEVICE = "cuda"
LAST_SEASON = ["alder", "birch", "grass", "hazel", "oak", "pine"]
TAXA = [*LAST_SEASON, "mugwort", "ragweed"]


def slides(count):
    frequency = torch.tensor([8.0, 12.0, 14.0, 6.0, 7.0, 9.0, 1.0, 1.0])
    taxa = torch.multinomial(frequency, count, replacement=True)
    textures = torch.randn(len(TAXA), 3, 32, 32)
    return TensorDataset(textures[taxa] + 0.5 * torch.randn(count, 3, 32, 32), taxa)


class PollenClassifier(L.LightningModule):
    def __init__(self, network, classes, lr=1e-3):
        super().__init__()
        self.network, self.lr = network, lr
        self.network.fc = nn.Linear(network.get_classifier().in_features, classes)

    def training_step(self, batch, batch_idx):
        images, taxa = batch
        logits = self.network(images)
        loss = F.cross_entropy(logits, taxa)
        self.log("accuracy", (logits.argmax(1) == taxa).float().mean())
        return loss

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), lr=self.lr)


def main():
    L.seed_everything(5)
    loader = DataLoader(slides(96), batch_size=16, shuffle=True)
    network = timm.create_model("mobilenetv3_small_050", pretrained=False, num_classes=len(LAST_SEASON))
    model = PollenClassifier(network, len(TAXA))
    trainer = L.Trainer(
        accelerator=DEVICE,
        devices=1,
        max_epochs=1,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    trainer.fit(model, loader)
    print(f"accuracy {trainer.callback_metrics['accuracy']:.3f}")


if __name__ == "__main__":
    main()
