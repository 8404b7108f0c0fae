"""ONNX's ops and their attributes, against ONNX Runtime. Each output of a graph is one case."""

from typing import Any

from program import main, skip_without

skip_without("onnx", "onnxruntime")

import numpy as np  # noqa: E402
from onnx import TensorProto, helper  # noqa: E402
from onnx_graphs import Graph, WithModel, noise  # noqa: E402


class Ops(WithModel):
    def setUp(self) -> None:
        super().setUp()
        self.g = Graph()
        self.x = self.g.input("x", "n", 4, 8, 6)

    def check(self, *outputs: str) -> None:
        self.save(self.g, *outputs)
        self.check_outputs(noise(3, 4, 8, 6))

    def test_windows(self) -> None:
        g, x, w = self.g, self.x, noise(4, 2, 3, 3)
        row = g.Reshape(x, [0, 4, -1])
        three = {"kernel_shape": [3, 3], "strides": [2, 2]}
        self.check(
            g.Conv(x, w, noise(4), group=2, auto_pad="SAME_UPPER", strides=[2, 2]),
            g.Conv(x, w, group=2, auto_pad="SAME_LOWER", strides=[2, 2]),
            g.Conv(x, w, group=2, pads=[2, 0, 1, 3], dilations=[2, 1]),
            g.Conv(row, noise(3, 4, 4), pads=[1, 2]),
            g.ConvTranspose(x, w, noise(4), group=2, pads=[1] * 4, output_padding=[1, 0], **three),
            g.ConvTranspose(x, w, noise(2), pads=[0, 2, 1, 0], **three),
            g.ConvTranspose(x, w, auto_pad="SAME_UPPER", **three),
            g.ConvTranspose(row, noise(4, 3, 4), strides=[3]),
            g.MaxPool(x, ceil_mode=1, **three),
            g.MaxPool(x, pads=[2, 0, 2, 1], **three),
            g.MaxPool(row, kernel_shape=[4], auto_pad="SAME_LOWER"),
            g.AveragePool(x, pads=[1] * 4, **three),
            g.AveragePool(x, pads=[0, 1, 1, 1], count_include_pad=1, **three),
            g.GlobalMaxPool(g.Tile(x, [1, 1, 3, 3])),
            g.LRN(x, size=3, alpha=0.5),
        )

    def test_moving_elements(self) -> None:
        g, x = self.g, self.x
        last = g.Transpose(x, perm=[0, 2, 3, 1])
        self.check(
            last,
            g.Reshape(last, [0, 3, 64]),
            g.Relu(g.Reshape(g.Transpose(x, perm=[2, 0, 1, 3]), [-1, 6])),
            g.Slice(x, [-1, 1], [-99, 5], [1, 3], [-2, 3]),
            *g.Split(g.Flatten(last), num_outputs=5, axis=1, results=5),
            g.Concat(last, g.Expand(noise(8, 1, 4), g.Shape(last)), axis=2),
            g.Concat(g.Unsqueeze(x, [2]), g.Unsqueeze(g.Neg(x), [2]), axis=2),
            g.Gather(x, [[5, 0], [-1, 2]], axis=3),
            g.Gather(g.Flatten(x), np.arange(40) ** 2 % 191, axis=1),
            g.Pad(x, [0, 1, -2, 0, 0, 0, 3, 2], 0.5),
            g.Pad(last, [2, 1, 0, 3], "", [1, 2], mode="reflect"),
            g.DepthToSpace(x, blocksize=2),
            g.DepthToSpace(x, blocksize=2, mode="CRD"),
            g.SpaceToDepth(x, blocksize=2),
        )

    def test_arithmetic_and_reductions(self) -> None:
        g, x = self.g, self.x
        last = g.Transpose(x, perm=[0, 2, 3, 1])
        self.check(
            g.Div(g.Sub(x, noise(4, 1, 1)), 2 + noise(1, 4, 1, 1) ** 2),
            g.Sub(noise(2, 1, 1, 6), g.Unsqueeze(x, [1])),
            g.Mul(g.ReduceMax(x, [1]), g.ReduceMin(x, [2, 3])),
            g.Add(g.Reshape(last, [0, 4, 8, 6]), x),
            g.Add(g.Reshape(x, [0, 2, 2, 48]), noise(2, 1)),
            g.Where(noise(8, 1) > 0, x, noise(6)),
            g.Max(x, 0.25, g.Neg(x)),
            g.PRelu(last, noise(4)),
            g.ReduceLogSumExp(last, [1, 3], keepdims=0),
            g.ReduceL2(g.Reshape(x, [0, 16, 12]), [1]),
            g.LpNormalization(x, axis=2, p=1),
            *(getattr(g, op)(x, alpha=0.7) for op in ("Elu", "Selu", "Celu", "HardSigmoid")),
            *(getattr(g, op)(x) for op in ("Abs", "Softsign", "Softplus", "Erf", "Tanh")),
        )

    def test_huge_bounds_and_masks_leave_the_other_values_alone(self) -> None:
        g, x = self.g, self.x
        bounds = np.array([np.inf, 0, 1e9, 0.5, np.inf, 0])
        hidden = g.Add(x, [0, 0, 0, -np.inf, 0, -np.inf])
        self.check(
            g.Max(x, -bounds),
            g.Min(bounds, x),
            g.Softmax(g.Where(np.arange(6) > 3, -np.inf, hidden)),
        )

    def test_products_and_norms(self) -> None:
        g, x = self.g, self.x
        last = g.Transpose(x, perm=[0, 2, 3, 1])
        self.check(
            g.Gemm(g.Flatten(last), noise(5, 192), noise(1, 5), transB=1, alpha=0.5, beta=2.0),
            g.MatMul(x, noise(6)),
            g.MatMul(noise(3, 8), x),
            g.MatMul(x, noise(4, 6, 2)),
            g.MatMul(g.Transpose(x, perm=[0, 1, 3, 2]), g.ReduceMean(x, [1])),
            g.Einsum(x, last, equation="bchw,bkwc->bkhc"),
            g.Einsum(x, noise(6, 3), equation="...w,wk->...k"),
            g.LayerNormalization(x, noise(8, 6), noise(8, 6), axis=2, epsilon=0.1),
            g.InstanceNormalization(last, noise(8), noise(8)),
            g.BatchNormalization(last, noise(8), noise(8), noise(8), 1 + noise(8) ** 2),
            g.Softmax(x, axis=2),
            g.LogSoftmax(x),
        )

    def test_resizing(self) -> None:
        g, x = self.g, self.x

        def resize(coordinates: str, *target: Any, **more: Any) -> Any:
            return g.Resize(x, "", *target, coordinate_transformation_mode=coordinates, **more)

        self.check(
            resize("half_pixel", [1, 1, 2.0, 3.0]),
            resize("asymmetric", [1, 1, 1.5, 0.5], nearest_mode="ceil"),
            resize("asymmetric", [1, 1, 2.0, 2.0], mode="linear"),
            resize("half_pixel", [1, 1, 1.3, 1.7], mode="linear"),
            resize("pytorch_half_pixel", "", [1, 5], axes=[2, 3], mode="linear"),
            resize("align_corners", "", [11, 4], axes=[2, 3], mode="linear"),
            resize("half_pixel", [1, 1, 2.0, 1.5], mode="cubic", exclude_outside=1),
            resize("half_pixel", [1, 1, 0.5, 0.5], mode="linear", antialias=1),
            g.Resize(g.Transpose(x, perm=[0, 2, 3, 1]), "", [1, 2.0, 2.0, 1]),
        )

    def test_old_opsets_have_attributes_for_inputs_and_another_softmax(self) -> None:
        g, x = self.g, self.x
        g.opset = 9
        self.check(
            g.Softmax(x, axis=2),
            g.Slice(x, starts=[1], ends=[3], axes=[2]),
            g.Pad(x, pads=[0, 0, 1, 0, 0, 0, 0, 2], value=1.5),
            g.Clip(x, min=-0.5),
            g.Upsample(x, [1, 1, 2.0, 2.0], mode="linear"),
            g.ReduceSum(g.Dropout(x), axes=[1], keepdims=0),
        )

    def test_spelled_out_functions_become_one_layer_only_if_they_are_the_same(self) -> None:
        g, x = self.g, self.x
        half, cube = g.Mul(x, 0.5), g.Mul(g.Mul(x, x), x)
        centred = g.Sub(x, g.ReduceMean(x, [1]))

        def spread(of: str, axis: int) -> Any:
            return g.Sqrt(g.Add(g.ReduceMean(g.Pow(of, 2.0), [axis]), 1e-3))

        same = [
            g.Mul(half, g.Add(g.Erf(g.Div(x, 2**0.5)), 1.0)),
            g.Mul(half, g.Add(1.0, g.Tanh(g.Mul(0.7978845608, g.Add(x, g.Mul(cube, 0.044715)))))),
            g.Div(g.Mul(x, g.Clip(g.Add(x, 3.0), 0.0, 6.0)), 6.0),
            g.Add(g.Mul(g.Div(centred, spread(centred, 1)), noise(4, 1, 1)), noise(4, 1, 1)),
            g.Mul(x, g.Reciprocal(spread(x, 1))),
        ]
        self.check(*same)
        self.assertEqual(self.ops(), {"gelu": 2, "hard_swish": 1, "layer_norm": 1, "rms_norm": 1})
        self.check(
            g.Mul(x, g.Sigmoid(g.Mul(x, 1.702))),
            g.Mul(g.Min(x, 20.0), g.Sigmoid(x)),
            g.Div(centred, spread(centred, 2)),
        )
        self.assertFalse({"gelu", "silu", "layer_norm"} & self.ops().keys())

    def test_a_constant_condition_picks_its_branch(self) -> None:
        def branch(op: str) -> Any:
            result = helper.make_tensor_value_info(op, TensorProto.FLOAT, None)
            return helper.make_graph([helper.make_node(op, ["x"], [op])], op, [], [result])

        is_wide = self.g.Greater(self.g.Gather(self.g.Shape(self.x), 3), 6)
        self.check(self.g.If(is_wide, then_branch=branch("Sin"), else_branch=branch("Tanh")))

    def test_a_counted_loop_is_unrolled(self) -> None:
        def value(name: str, kind: int) -> Any:
            return helper.make_tensor_value_info(
                name, kind, None if kind == TensorProto.FLOAT else []
            )

        g, x, go = self.g, self.x, value("go", TensorProto.BOOL)
        inputs = [value("i", TensorProto.INT64), go, value("old", TensorProto.FLOAT)]
        nodes = [
            helper.make_node("Add", ["old", x], ["sum"]),
            helper.make_node("Tanh", ["sum"], ["new"]),
        ]
        body = helper.make_graph(nodes, "body", inputs, [go, value("new", TensorProto.FLOAT)])
        items = g.SequenceInsert(g.SequenceConstruct(x), g.Loop(3, "", x, body=body))
        self.check(g.ConcatFromSequence(items, axis=2, new_axis=1))

    def test_one_message_lists_all_that_the_first_output_lacks(self) -> None:
        g, x = self.g, self.x
        g.Det(x)
        y = g.Tan(g.Tan(g.MaxPool(x, kernel_shape=[2, 2], dilations=[2, 2])))
        self.save(g, g.Add(g.Add(y, g.Softmax(x, axis=0)), g.Relu(x, leak=0.5)))
        self.assertEqual(
            self.refusal(),
            "these ops are not supported: MaxPool with dilations; Relu with the attribute leak; "
            "Softmax across the batch; Tan (2 nodes).",
        )
        self.save(g, g.Relu(x), y)
        self.assertRegex(self.described()["notes"][0], "Tan.* is left out, since .*Tan")

    def test_an_output_shows_a_stored_infinity(self) -> None:
        mask = np.array([0, 0, 0, -np.inf, 0, -np.inf], np.float32)
        self.save(self.g, self.g.Add(self.x, mask))
        values = noise(3, 4, 8, 6)
        self.predict(values)
        np.testing.assert_array_equal(np.load(self.folder / "y.npy"), values + mask)

    def test_a_selection_ignores_what_it_leaves_out(self) -> None:
        g, x, odd = self.g, self.x, np.arange(6) % 2 > 0
        positive = g.Add(g.Abs(x), 1.0)
        infinite = g.Log(g.Mul(positive, odd.astype(np.float32)))
        no_number = g.Sqrt(g.Mul(positive, np.where(odd, 1.0, -1.0)))
        self.check(
            g.Where(odd, infinite, x),
            g.Where(~odd, 0.0, no_number),
            g.Max(infinite, x),
            g.Min(g.Neg(infinite), x),
            g.Max(g.Mul(positive, -1e9), x),
        )

    def test_a_selection_shows_what_it_chooses(self) -> None:
        g, x, odd = self.g, self.x, np.arange(6) % 2 > 0
        self.save(g, g.Where(odd, x, -np.inf), g.Max(x, g.Sqrt(x)), g.Min(g.Sqrt(x), x))
        values = noise(3, 4, 8, 6)
        self.predict(values)
        np.testing.assert_array_equal(
            np.load(self.folder / "y.npy"), np.where(odd, values, -np.inf)
        )
        for name in ("y.1.npy", "y.2.npy"):
            np.testing.assert_array_equal(np.isnan(np.load(self.folder / name)), values < 0)

    def test_an_output_that_is_left_out_keeps_its_number(self) -> None:
        g, x = self.g, self.x
        self.save(g, g.Relu(x), g.Tan(x), g.Neg(x))
        values = noise(3, 4, 8, 6)
        self.predict(values)
        self.assertFalse((self.folder / "y.1.npy").exists())
        np.testing.assert_array_equal(np.load(self.folder / "y.2.npy"), -values)


class Attention(WithModel):
    def check(self, hide: Any, *, inverted: bool = False) -> Any:
        """`hide` changes the scores, given the mask. Returns the ops that the model has."""
        g = Graph()
        tokens = g.input("tokens", "n", "count", kind=TensorProto.INT64)
        mask = g.input("mask", "n", "count", kind=TensorProto.INT64)
        qkv = g.MatMul(g.Gather(noise(9, 8), tokens), noise(8, 24) / 3)
        q, k, v = (
            g.Transpose(g.Reshape(part, [0, 0, 2, 4]), perm=[0, 2, 1, 3])
            for part in g.Split(qkv, axis=2, num_outputs=3, results=3)
        )
        scores = g.Div(g.MatMul(q, g.Transpose(k, perm=[0, 1, 3, 2])), 2.0)
        heads = g.MatMul(g.Softmax(hide(g, scores, g.Unsqueeze(mask, [1, 2]))), v)
        self.save(g, g.Reshape(g.Transpose(heads, perm=[0, 2, 1, 3]), [0, 0, 8]))
        shown = np.arange(128) % np.array([[200], [3]]) != 2
        self.check_outputs(np.arange(256).reshape(2, 128) % 9, (shown != inverted).astype(np.int64))
        return self.ops()

    def test_causal_and_padding_masks_are_known_by_their_values(self) -> None:
        later = np.triu(np.ones((128, 128), bool), 1)

        def added(g: Graph, scores: str, mask: str) -> Any:
            return g.Add(scores, g.Mul(g.Sub(1.0, g.Cast(mask, to=TensorProto.FLOAT)), -1e4))

        def both(g: Graph, scores: str, mask: str) -> Any:
            return g.Where(g.Or(g.Equal(mask, 1), later), -np.inf, scores)

        def zeros(g: Graph, scores: str, _: str) -> Any:
            return g.Where(g.Unsqueeze(g.Greater("tokens", 0), [1, 2]), scores, -1e9)

        fused = {"embedding": 1, "conv": 1, "attention": 1}
        self.assertEqual(self.check(added), fused)
        self.assertEqual(self.check(both, inverted=True), fused)
        self.assertEqual(self.check(zeros), fused)

    def test_any_other_mask_leaves_products_and_a_softmax(self) -> None:
        def biased(g: Graph, scores: str, mask: str) -> Any:
            return g.Where(g.Equal(mask, 0), -np.inf, g.Add(scores, noise(2, 128, 128)))

        def banded(g: Graph, scores: str, _: str) -> Any:
            return g.Add(scores, np.triu(np.full((128, 128), -1e9), 2))

        for hide in (biased, banded):
            self.assertEqual(self.check(hide)["matmul"], 2)


if __name__ == "__main__":
    main()
