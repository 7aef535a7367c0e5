import torch
import torch.distributed as dist
import torch.nn.functional as F

CLASSES_PER_RANK = 10


def main():
    dist.init_process_group("gloo")
    first = dist.get_rank() * CLASSES_PER_RANK
    torch.manual_seed(0)
    logits = torch.randn(8, CLASSES_PER_RANK).cuda()
    labels = torch.arange(first, first + 8).cuda()
    dist.barrier()

    loss = F.cross_entropy(logits, labels).cpu()
    dist.all_reduce(loss)
    print("loss", loss.item() / dist.get_world_size())
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
