"""What becomes of a whole ONNX file: its inputs and sizes, and what training makes of it."""

from typing import Any

from program import main, skip_without

skip_without("onnx", "onnxruntime")

import numpy as np  # noqa: E402
import onnx  # noqa: E402
from onnx_graphs import Graph, WithModel, noise  # noqa: E402


def classifier(g: Graph, size: int | str = 8) -> Any:
    """Takes channels-last images, as from Keras, and gives 10 logits."""
    x = g.Transpose(g.Sub(g.input("x", "n", size, size, 3), noise(3)), perm=[0, 3, 1, 2])
    features = g.Relu(g.Conv(x, noise(4, 3, 3, 3), noise(4), strides=[2, 2]))
    flat = g.Flatten(g.Transpose(features, perm=[0, 2, 3, 1]))
    return g.Add(g.MatMul(flat, noise(36, 10) / 9), noise(10))


class Inputs(WithModel):
    def test_shapes_are_worked_out_at_the_real_size(self) -> None:
        g = Graph()
        maps = g.Conv(g.input("x", "n", 3, "h", "w"), noise(4, 3, 3, 3), strides=[32, 32])
        self.save(g, g.Softmax(g.Flatten(g.AveragePool(maps, kernel_shape=[7, 7]))))
        self.assertEqual(self.described()["classes"], 4)
        self.check_outputs(noise(2, 3, 256, 256))
        cell = self.cell(input=[3, 256, 256], task="inference", verify=False)
        self.assertEqual(cell["settings"]["classes"], 16)

    def test_channels_last_costs_no_copy_and_its_normalisation_is_not_trained(self) -> None:
        g = Graph()
        self.save(g, classifier(g))
        self.check_outputs(noise(3, 8, 8, 3))
        self.assertEqual(self.ops(), {"broadcast_add": 1, "conv": 1, "relu": 1, "linear": 1})
        self.assertEqual(self.described()["input"], [3, 8, 8])
        self.assertEqual(self.described()["parameters"], 4 * 27 + 4 + 360 + 10)

    def test_a_size_that_the_file_fixes_is_refused(self) -> None:
        g = Graph()
        rows = g.Reshape(g.input("x", 1, 2, 4, 4), [-1, 32])
        self.save(g, g.MatMul(rows, noise(32, 5)))
        self.predict(noise(3, 2, 4, 4))
        self.assertEqual(np.load(self.folder / "y.npy").shape, (3, 5))
        self.assertIn("shape [1, 2, 4, 4]", self.predict(noise(1, 2, 8, 4), code=2))
        self.assertIn("of 2 channels", self.predict(noise(1, 3, 4, 4), code=2))
        self.assertIn("range of float32", self.predict(np.full((1, 2, 4, 4), 1e99), code=2))
        self.assertIn("4 dimensions, not 2", self.predict(noise(1, 32), code=2))

    def test_a_first_dimension_that_is_no_batch_is_read_as_part_of_one_sample(self) -> None:
        g = Graph()
        self.save(g, g.Softmax(g.Add(g.input("x", 3, 5), noise(3, 5)), axis=0))
        self.check_outputs(noise(3, 5))
        self.assertIn("no batch", self.described()["notes"][0])

    def test_several_inputs_follow_the_first_ones_size(self) -> None:
        g = Graph()
        words = g.Gather(noise(7, 4), g.input("ids", "n", "count", kind=onnx.TensorProto.INT32))
        self.save(g, g.Mul(words, g.input("gains", "n", "count", 4)))
        tokens, gains = np.array([[0, 6, 3], [1, 2, 2]], np.int32), noise(2, 3, 4)
        self.check_outputs(tokens, gains)
        self.assertIn("2 inputs (ids, gains), not 1", self.predict(tokens, code=2))
        self.assertIn("whole numbers from 0 to 6", self.predict(tokens + 1, gains, code=2))
        self.assertTrue(self.cell(input=[5])["verified"])

    def test_damaged_files_are_refused_and_changed_ones_not_resumed(self) -> None:
        g = Graph()
        self.save(g, classifier(g))
        file, data = self.folder / "net.onnx", self.folder / "weights"
        onnx.save(onnx.load(file), file, save_as_external_data=True, location=data.name)
        self.cell(task="inference", verify=False)
        data.write_bytes(bytes(4) + data.read_bytes()[4:])
        self.assertIn("net has changed", self.call("s.yaml", "--out=r", "--resume", code=2))
        data.write_bytes(data.read_bytes()[:100])
        self.assertIn("weights is cut short", self.refusal())
        data.unlink()
        self.assertIn("weights is missing", self.refusal())
        model = onnx.load(file, load_external_data=False)
        for entry in (one for tensor in model.graph.initializer for one in tensor.external_data):
            entry.value = "../other" if entry.key == "location" else entry.value
        file.write_bytes(model.SerializeToString())
        self.assertIn("not in the model's folder", self.refusal())
        file.write_bytes(file.read_bytes()[:500])
        self.assertIn("not an ONNX file", self.refusal())
        g.nodes.reverse()
        self.save(g, g.nodes[0].output[0])
        self.assertIn("which nothing before it gives", self.refusal())


class Training(WithModel):
    def first_loss(self, **settings: Any) -> Any:
        cell = self.cell(epochs=1, batch=512, optimizer={"name": "sgd", "lr": 1e-3}, **settings)
        return cell["epochs"][0]["test_loss"]

    def test_a_final_softmax_is_left_to_cross_entropy(self) -> None:
        g = Graph()
        logits = classifier(g)
        self.save(g, logits)
        wanted = self.first_loss(verify=False)
        self.save(g, g.Softmax(logits))
        self.assertAlmostEqual(self.first_loss(verify=False), wanted, 5)
        self.assertIn("final softmax is left out", self.said())

    def test_classes_replaces_the_head(self) -> None:
        g = Graph()
        self.save(g, g.Softmax(classifier(g)))
        cell = self.cell(classes=3)
        self.assertTrue(cell["verified"])
        self.assertEqual(cell["settings"]["loss"], "cross_entropy")
        self.assertEqual(cell["settings"]["classes"], 3)
        self.assertIn("which had 10 outputs, is replaced", self.said())

    def test_training_mode_is_honoured_or_refused(self) -> None:
        g = Graph()
        x, ones = g.input("x", "n", 3), np.ones(3)
        norm = g.BatchNormalization(x, ones, 0 * ones, 0 * ones, ones, training_mode=1, results=3)
        for y, op in ((norm[0], "batch_norm"), (g.Dropout(x, 0.5, True), "dropout")):
            self.save(g, y)
            self.assertEqual(self.ops(), {op: 1})
            self.assertIn("with training_mode", self.predict(noise(2, 3), code=2))
        self.save(g, g.Relu(g.Dropout(x, 0.5, False)))
        self.assertEqual(self.ops(), {"relu": 1})

    def test_shared_weights_stay_one_parameter(self) -> None:
        g = Graph()
        y, weight, bias, ones = g.input("x", "n", 6), noise(6, 6) / 2, noise(6), np.ones(6)
        for read in (weight, g.Identity(weight), g.Transpose(weight)):
            y = g.LayerNormalization(g.Tanh(g.Gemm(y, read, bias)), ones)
        self.save(g, y)
        self.check_outputs(noise(3, 6))
        # Fresh norms are equal, and an exporter stores them once.
        self.assertEqual(self.described()["parameters"], 36 + 6 + 3 * 6)
        self.assertTrue(self.cell()["verified"])
        self.save(g, g.Add(y, g.ReduceSum(g.Mul(g.Unsqueeze(y, [1]), weight), [1], keepdims=0)))
        self.check_outputs(noise(3, 6))
        self.assertIn("in different ways", self.refusal())

    def test_a_table_that_is_indexed_by_constants_is_trained_as_a_table(self) -> None:
        g = Graph()
        bias = g.Gather(noise(3), np.arange(40) ** 2 % 7 % 3)
        self.save(g, g.Add(g.MatMul(g.input("x", "n", 2), noise(2, 40)), bias))
        self.assertEqual(self.described()["parameters"], 80 + 3)
        self.assertTrue(self.cell()["verified"])

    def test_a_missing_batch_norm_is_mentioned_once_and_only_in_training(self) -> None:
        g = Graph()
        self.save(g, classifier(g))
        cell = self.cell(
            verify=False, optimizer={"name": "sgd", "lr": 1e30}, matrix={"seed": [1, 2]}
        )
        self.assertNotIn("not_finite", str(cell))
        self.assertEqual(self.said().count("it has no batch norm"), 1)
        self.cell(verify=False, task="inference")
        self.assertNotIn("batch norm", self.said())


if __name__ == "__main__":
    main()
