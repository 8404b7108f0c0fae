"""The shipped models that torchvision lacks, in PyTorch. Parameters come in the models' order."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def double_conv(channels: int, out: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(channels, out, 3, padding=1, bias=False),
        nn.BatchNorm2d(out),
        nn.ReLU(),
        nn.Conv2d(out, out, 3, padding=1, bias=False),
        nn.BatchNorm2d(out),
        nn.ReLU(),
    )


class Levels(nn.Module):
    def __init__(self, width: int, count: int) -> None:
        super().__init__()
        self.below = nn.Sequential(
            nn.MaxPool2d(2),
            double_conv(width, 2 * width),
            Levels(2 * width, count - 1) if count > 1 else nn.Identity(),
            nn.ConvTranspose2d(2 * width, width, kernel_size=2, stride=2),
        )
        self.join = double_conv(2 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        return self.join(torch.cat([x, self.below(x)], dim=1))


def unet(classes: int, width: int, levels: int) -> nn.Module:
    return nn.Sequential(double_conv(3, width), Levels(width, levels), nn.Conv2d(width, classes, 1))


class DecoderLayer(nn.Module):
    """Attention is spelled out, so that the values do not rest on a fused kernel."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.ln_1 = nn.LayerNorm(width)
        self.c_attn = nn.Linear(width, 3 * width)
        self.c_proj = nn.Linear(width, width)
        self.ln_2 = nn.LayerNorm(width)
        self.fc1 = nn.Linear(width, 4 * width)
        self.fc2 = nn.Linear(4 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        batch, tokens, _ = x.shape
        q, k, v = self.c_attn(self.ln_1(x)).view(batch, tokens, 3, self.heads, -1).unbind(2)
        scores = torch.einsum("bqhd,bkhd->bhqk", q, k) / q.shape[-1] ** 0.5
        future = torch.full((tokens, tokens), -torch.inf).triu(1)
        mixed = torch.einsum("bhqk,bkhd->bqhd", (scores + future).softmax(-1), v)
        x = x + self.c_proj(mixed.reshape(x.shape))
        return x + self.fc2(F.gelu(self.fc1(self.ln_2(x)), approximate="tanh"))


class Gpt2(nn.Module):
    """Its scores are B x classes x T, as cross entropy takes them."""

    def __init__(self, classes: int, width: int, depth: int, heads: int, positions: int) -> None:
        super().__init__()
        self.wte = nn.Parameter(torch.empty(classes, width).normal_(std=0.02))
        self.wpe = nn.Parameter(torch.empty(1, positions, width).normal_(std=0.02))
        self.h = nn.ModuleList(DecoderLayer(width, heads) for _ in range(depth))
        self.ln_f = nn.LayerNorm(width)

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.wte[tokens] + self.wpe[:, : tokens.shape[1]]
        for layer in self.h:
            x = layer(x)
        return self.wte @ self.ln_f(x).mT
