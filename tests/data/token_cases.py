"""Cases for the ops of transformers: attention, products, embeddings, norms and their losses."""

import itertools
import math

import torch
import torch.nn.functional as F
from pytorch_case import Json, case, draw, gradients
from torch import Tensor


def attend(operands: list[Tensor], heads: int, causal: bool) -> tuple[Tensor, Tensor, Json]:
    """The result, the log-sum-exp and the attributes."""
    whole = operands[:3] if len(operands) > 2 else operands[0].chunk(3, 1)
    q, k, v = (t.unflatten(1, (heads, -1)).permute(0, 1, 3, 4, 2) for t in whole)
    seen = torch.ones(q.shape[3], k.shape[3], dtype=torch.bool)
    if causal:
        seen = seen.tril()
    if len(operands) % 2 == 0:
        seen = seen & (operands[-1][:, None] != 0)
    y = F.scaled_dot_product_attention(q, k, v, seen, scale=0.75)
    total = (0.75 * q @ k.mT).masked_fill(~seen, -math.inf).logsumexp(-1)
    attributes = {"heads": [heads], "scale": [0.75], "causal": [int(causal)]}
    return y.permute(0, 1, 4, 2, 3).flatten(1, 2), total.nan_to_num(neginf=0), attributes


def attention_pair(operands: list[Tensor], heads: int, causal: bool) -> list[Json]:
    y, total, attributes = attend(operands, heads, causal)
    dy, *back = gradients(y, *(t for t in operands if t.requires_grad))
    return [
        case("attention", operands, [y, total], **attributes),
        case("attention_backward", [dy, y, total, *operands], back, **attributes),
    ]


def attention_cases() -> list[Json]:
    """Under `causal`, the mask leaves the second sample's first query no key."""
    mask = torch.tensor([[1, 1, 0], [0, 1, 1]]).view(2, 1, 1, 3)
    long = [draw(1, 3, 1, 100)]  # More than one band of queries.
    y, total, attributes = attend(long, 1, True)
    return [
        *attention_pair([draw(1, 12, 1, 3)], 2, False),
        *attention_pair([draw(2, 3, 1, 3), mask], 1, True),
        *attention_pair([draw(1, 2, 1, 4), draw(1, 2, 1, 3), draw(1, 2, 1, 3)], 1, True),
        *attention_pair([draw(2, 2, 2, 2), draw(2, 2, 2, 3), draw(2, 2, 2, 3), mask], 2, False),
        case("attention", long, [y, total], **attributes),
    ]


def matmul_cases() -> list[Json]:
    cases = []
    for flip_a, flip_b in itertools.product((0, 1), repeat=2):
        a, b = draw(2, 2, 2, 3), draw(2, 2, 3, 4)
        matrices = (a.mT if flip_a else a, b.mT if flip_b else b, a @ b)
        left, right, y = (t.permute(0, 3, 1, 2) for t in matrices)
        cases.append(case("matmul", [left, right], [y], transpose_a=[flip_a], transpose_b=[flip_b]))
    return cases


def embedding_cases() -> list[Json]:
    """Some rows are read twice, and one never."""
    tokens, table = torch.tensor([3, 0, 3, 1, 4, 0, 1, 3]).view(2, 1, 2, 2), draw(5, 3)
    y = F.embedding(tokens[:, 0], table).permute(0, 3, 1, 2)
    dy, dtable = gradients(y, table)
    return [
        case("embedding", [tokens, table], [y]),
        case("embedding_backward", [dy, tokens], [dtable]),
    ]


def norm_pair(op: str, x: Tensor, parameters: list[Tensor], groups: int = 0) -> list[Json]:
    gamma, beta, *_ = [*parameters, None, None]
    n, c, h, w = x.shape
    rows, eps = x.permute(0, 2, 3, 1), 0.01
    if op == "group_norm":
        y, *saved = torch.native_group_norm(x, gamma, beta, n, c, h * w, groups, eps)
    else:
        if op == "layer_norm":
            results = list(torch.native_layer_norm(rows, [c], gamma, beta, eps))
        else:
            factor = (rows.square().mean(3, keepdim=True) + eps).rsqrt()
            results = [F.rms_norm(rows, [c], gamma, eps), factor]
        y, *saved = (t.permute(0, 3, 1, 2) for t in results)
    dy, *back = gradients(y, x, *parameters)
    attributes: Json = {"groups": [groups]} if groups else {}
    return [
        case(op, [x, *parameters], [y, *saved], eps=[eps], **attributes),
        case(f"{op}_backward", [dy, x, *saved, *parameters[:1]], back, **attributes),
    ]


def norm_cases() -> list[Json]:
    return [
        *norm_pair("layer_norm", draw(2, 3, 1, 2), [draw(3), draw(3)]),
        *norm_pair("layer_norm", draw(1, 3, 2, 1), [draw(3)]),
        *norm_pair("layer_norm", draw(2, 3, 1, 1), []),
        *norm_pair("rms_norm", draw(2, 3, 1, 2), [draw(3)]),
        *norm_pair("rms_norm", draw(1, 3, 2, 1), []),
        *norm_pair("group_norm", draw(2, 4, 2, 2), [draw(4), draw(4)], 2),
        *norm_pair("group_norm", draw(2, 3, 1, 2), [], 1),
        *norm_pair("group_norm", draw(2, 6, 1, 1), [], 2),
    ]


def dense_loss_cases() -> list[Json]:
    x, target, labels = draw(2, 3, 2, 2), draw(2, 3, 2, 2), torch.randint(3, (2, 1, 2, 2))
    scale, total = torch.tensor(8.0), x.logsumexp(1, keepdim=True)
    entropy, error = F.cross_entropy(x, labels[:, 0]), F.mse_loss(x, target)
    correct = (x.argmax(1, keepdim=True) == labels).sum()
    dentropy, derror = (torch.autograd.grad(loss * 0.5 * scale, x)[0] for loss in (entropy, error))
    y = F.log_softmax(x, 1)
    dy, dx = gradients(y, x)
    return [
        case("spatial_cross_entropy", [x, labels], [entropy, correct, total]),
        case("spatial_cross_entropy_backward", [x, labels, total, scale], [dentropy], weight=[0.5]),
        case("mean_squared_error", [x, target], [error]),
        case("mean_squared_error_backward", [x, target, scale], [derror], weight=[0.5]),
        case("log_softmax", [x], [y]),
        case("log_softmax_backward", [dy, y], [dx]),
    ]


def token_cases() -> list[Json]:
    return [
        *attention_cases(),
        *matmul_cases(),
        *embedding_cases(),
        *norm_cases(),
        *dense_loss_cases(),
    ]
