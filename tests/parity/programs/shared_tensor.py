import torch
import torch.multiprocessing as mp


def double(inbox, outbox):
    rows = inbox.get()
    rows *= 2
    torch.cuda.synchronize()
    del rows
    outbox.put("done")


if __name__ == "__main__":
    context = mp.get_context("spawn")
    inbox, outbox = context.Queue(), context.Queue()
    child = context.Process(target=double, args=(inbox, outbox))
    child.start()
    table = torch.arange(12.0, device="cuda").view(4, 3)
    inbox.put(table[1:3])
    print(outbox.get(timeout=40), table.sum().item())
    child.join()
