"""Small PyTorch networks of the kinds that people export, each with an example of its inputs."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.nn import functional
from torchvision import models

Example = tuple[Any, tuple[Any, ...]]


def module(forward: Callable[..., Any], **parts: Any) -> Any:
    net = type("Net", (nn.Module,), {"forward": forward})()
    for name, part in parts.items():
        setattr(net, name, part)
    return net


def images(size: int) -> tuple[Any]:
    return (torch.randn(2, 3, size, size),)


def unit(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, act: Any = nn.ReLU) -> Any:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), act())


def mixed() -> Example:
    """The ops of classifiers, as people write them."""

    def forward(self: Any, x: Any) -> Any:
        x = self.stem(x)
        x = x + self.depthwise(x) * self.gate(x.mean((2, 3), keepdim=True))
        x = torch.cat([x, self.side(x)], 1)
        x = x.view(x.size(0), 8, x.size(2) * 3, -1).mean(3).unsqueeze(2)
        return self.head(x.reshape(x.shape[0], -1))

    head = [nn.Linear(192, 20, bias=False), nn.ReLU(), nn.Dropout(), nn.Linear(20, 10)]
    return module(
        forward,
        stem=nn.Sequential(*unit(3, 16, 3, 2, nn.Hardswish), nn.MaxPool2d(3, 1, 1)),
        depthwise=nn.Sequential(nn.Conv2d(16, 16, 3, 1, 2, 2, 16), nn.ReLU6()),
        gate=nn.Sequential(nn.Conv2d(16, 4, 1), nn.SiLU(), nn.Conv2d(4, 16, 1), nn.Hardsigmoid()),
        side=nn.Sequential(
            nn.Conv2d(16, 8, (1, 3), padding="same"), nn.AvgPool2d(3, 1, 1), nn.Sigmoid()
        ),
        head=nn.Sequential(*head, nn.LeakyReLU(0.3)),
    ), images(16)


def googlenet() -> Example:
    return models.googlenet(num_classes=10, aux_logits=False, init_weights=False), images(64)


def shufflenet() -> Example:
    return models.ShuffleNetV2([2, 2, 2], [8, 16, 32, 64, 64], 10), images(64)


def convnext() -> Example:
    stages = [models.convnext.CNBlockConfig(8, 16, 1), models.convnext.CNBlockConfig(16, None, 1)]
    return models.ConvNeXt(stages, layer_scale=0.5, num_classes=10), images(32)


def vit() -> Example:
    net = models.VisionTransformer(32, 8, 2, 2, 32, 48, num_classes=10)
    nn.init.normal_(net.heads.head.weight, std=0.2)
    nn.init.normal_(net.class_token)
    return net, images(32)


def swin() -> Example:
    return models.SwinTransformer([4, 4], 8, [2, 1], [2, 2], [4, 4], num_classes=10), images(32)


def deeplab() -> Example:
    def forward(self: Any, x: Any) -> Any:
        scores = self.head(self.aspp(self.backbone(x)))
        return functional.interpolate(scores, x.shape[-2:], mode="bilinear")

    return module(
        forward,
        backbone=nn.Sequential(unit(3, 8, 3, 2), unit(8, 16, 3, 2)),
        aspp=models.segmentation.deeplabv3.ASPP(16, [2, 4], 8),
        head=nn.Sequential(unit(8, 8), nn.Conv2d(8, 5, 1)),
    ), images(32)


def unet(up: Any) -> Example:
    def forward(self: Any, x: Any) -> Any:
        skip = self.first(x)
        x = self.up(self.bottom(functional.max_pool2d(skip, 2)))
        missing = skip.size(3) - x.size(3)
        x = functional.pad(x, [missing // 2, missing - missing // 2] * 2)
        return self.last(torch.cat([skip, x], 1))

    last = nn.Sequential(unit(16, 8), nn.Conv2d(8, 3, 1))
    return module(forward, first=unit(3, 8), bottom=unit(8, 8), up=up, last=last), images(17)


def detector() -> Example:
    """As YOLOv8: split blocks, a feature pyramid, and boxes decoded from distributions."""

    def forward(self: Any, x: Any) -> Any:
        x = torch.cat([x[..., i::2, j::2] for i in (0, 1) for j in (0, 1)], 1)
        left, right = self.stem(x).chunk(2, 1)
        fine = torch.cat([left, right, right + self.inner(right)], 1)
        coarse = self.down(fine)
        coarse = torch.cat([coarse, functional.max_pool2d(coarse, 5, 1, 2)], 1)
        fine = torch.cat([fine, functional.interpolate(coarse, scale_factor=2.0)], 1)
        levels = [self.fine(fine).flatten(2), self.coarse(coarse).flatten(2)]
        bins, scores = torch.cat(levels, 2).split((16, 3), 1)
        bins = bins.view(x.size(0), 4, 4, -1).transpose(2, 1).softmax(1)
        near, far = self.expectation(bins).view(x.size(0), 4, -1).chunk(2, 1)
        low, high = self.anchors - near, self.anchors + far
        boxes = torch.cat([(low + high) / 2, high - low], 1) * self.strides
        return torch.cat([boxes, scores.sigmoid()], 1), levels[0]

    return module(
        forward,
        stem=unit(12, 8, 3, 2, nn.SiLU),
        inner=unit(4, 4, act=nn.SiLU),
        down=unit(12, 8, 3, 2, nn.SiLU),
        fine=nn.Conv2d(28, 19, 1),
        coarse=nn.Conv2d(16, 19, 1),
        expectation=nn.Conv2d(4, 1, 1, bias=False),
        anchors=torch.rand(1, 2, 80),
        strides=torch.tensor([[4.0] * 64 + [8.0] * 16]),
    ), images(32)


def same_padded() -> Example:
    """As a MobileNet from Keras: channels last, scaled in the graph, padded at the far sides."""

    def forward(self: Any, x: Any) -> Any:
        x = (x / 127.5 - 1).permute(0, 3, 1, 2)
        for layer in self.strided:
            x = layer(functional.pad(x, [0, 1, 0, 1]))
        return self.head(x.permute(0, 2, 3, 1).mean((1, 2))).softmax(-1)

    strided = [
        nn.Sequential(nn.Conv2d(i, 8, 3, 2, groups=g, bias=False), nn.BatchNorm2d(8), nn.ReLU6())
        for i, g in ((3, 1), (8, 8))
    ]
    net = module(forward, strided=nn.ModuleList(strided), head=nn.Linear(8, 10))
    return net, (255 * torch.rand(2, 16, 16, 3),)


def signal() -> Example:
    layers = [nn.Conv1d(2, 8, 5, 2, 2), nn.BatchNorm1d(8), nn.PReLU(8), nn.MaxPool1d(2)]
    layers += [nn.ConvTranspose1d(8, 8, 4, 2, 1), nn.GroupNorm(2, 8), nn.ELU(), nn.AvgPool1d(2)]
    layers += [nn.InstanceNorm1d(8, affine=True), nn.Mish(), nn.AdaptiveAvgPool1d(1), nn.Flatten()]
    return nn.Sequential(*layers, nn.Linear(8, 4), nn.LogSoftmax(1)), (torch.randn(2, 2, 40),)


def gpt() -> Example:
    """As nanoGPT, with a tied head. One block calls PyTorch's attention, and one spells it out."""

    def block(self: Any, x: Any) -> Any:
        batch, count, width = x.shape
        parts = self.qkv(self.first(x)).split(width, 2)
        q, k, v = (part.view(batch, count, 2, width // 2).transpose(1, 2) for part in parts)
        if self.fused:
            y = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        else:
            scores = q @ k.transpose(-2, -1) * (width // 2) ** -0.5
            y = scores.masked_fill(self.seen[:count, :count] == 0, -torch.inf).softmax(-1) @ v
        x = x + self.out(y.transpose(1, 2).reshape(batch, count, width))
        return x + self.mlp(x)

    def forward(self: Any, tokens: Any) -> Any:
        x = self.words(tokens) + self.places(torch.arange(tokens.size(1)))
        return self.head(self.norm(self.blocks(x)))

    blocks = [
        module(
            block,
            first=nn.LayerNorm(32),
            qkv=nn.Linear(32, 96),
            out=nn.Linear(32, 32),
            mlp=nn.Sequential(
                nn.LayerNorm(32), nn.Linear(32, 48), nn.GELU("tanh"), nn.Linear(48, 32)
            ),
            fused=fused,
            seen=torch.ones(16, 16).tril(),
        )
        for fused in (True, False)
    ]
    net = module(
        forward,
        words=nn.Embedding(50, 32),
        places=nn.Embedding(16, 32),
        blocks=nn.Sequential(*blocks),
        norm=nn.LayerNorm(32),
        head=nn.Linear(32, 50, bias=False),
    )
    net.head.weight = net.words.weight
    return net, (torch.randint(50, (2, 12)),)


def encoder() -> Example:
    """PyTorch's own encoder layer with a padding mask, and a mean over the tokens that count."""

    def forward(self: Any, tokens: Any, mask: Any) -> Any:
        x = self.layer(self.words(tokens), src_key_padding_mask=mask == 0)
        weights = mask.unsqueeze(-1).float()
        return self.head((x * weights).sum(1) / weights.sum(1).clamp(min=1e-9))

    layer = nn.TransformerEncoderLayer(32, 2, 48, activation="gelu", batch_first=True)
    net = module(forward, words=nn.Embedding(50, 32), layer=layer, head=nn.Linear(32, 4))
    return net, (torch.randint(50, (2, 12)), (torch.arange(12) < torch.tensor([[12], [7]])).long())


NETWORKS: dict[str, Callable[[], Example]] = {
    **{one.__name__: one for one in (mixed, googlenet, shufflenet, convnext, vit, swin, deeplab)},
    "unet_transposed": lambda: unet(nn.ConvTranspose2d(8, 8, 2, 2)),
    "unet_bilinear": lambda: unet(nn.Upsample(scale_factor=2, mode="bilinear", align_corners=True)),
    **{one.__name__: one for one in (detector, same_padded, signal, gpt, encoder)},
}


def roughened(name: str) -> Example:
    """With running statistics that fit, and no two norms or biases alike, so that a slip shows."""
    torch.manual_seed(0)
    net, inputs = NETWORKS[name]()
    for layer in net.modules():
        if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
            layer.momentum = 1.0
    for parameter in net.parameters():
        if parameter.dim() == 1:
            parameter.data += 0.3 * torch.rand_like(parameter)
    net.train()(
        *(x if not x.is_floating_point() else torch.cat([x, x.flip(2), -x]) for x in inputs)
    )
    return net.eval(), inputs
