"""Schedules, parameter groups, clipping, smoothing, frozen layers and Muon, on our own backends."""

import json
import os
import shutil
from pathlib import Path
from typing import Any
from unittest import mock

from program import PROGRAM, SOURCE, InFolder, main
from slim import PLUGINS, slim_program
from small_sweep import VARIABLES

SLIM = slim_program("adamw_cpu", "muon_cpu", "zero")
TESTS = PROGRAM.parents[1] / "tests"
LAX = TESTS / "lax_recipe/lax_recipe.so"
SMALL: dict[str, Any] = {
    "model": str(SOURCE / "tests/data/recipe_net.yaml"),
    "backend": "reference",
    "batch": 8,
}
MUON = {"name": "muon", "momentum": 0.6, "weight_decay": 0.1, "rescale": True}
RECIPE: dict[str, Any] = {
    **SMALL,
    "optimizer": {"name": "sgd", "lr": 0.05, "momentum": 0.9, "weight_decay": 0.01},
    "schedule": {"name": "cosine", "warmup": 6, "start": 0.1, "end": 0.05},
    "param_groups": [
        {"match": ["wide", "tall"], "optimizer": MUON},
        {"kind": "bias", "lr": 0.2, "schedule": {"name": "linear", "length": "30%"}},
        {"kind": "norm", "optimizer": "adamw"},
    ],
    "freeze": ["stem.weight", "norm.weight"],
    "label_smoothing": 0.2,
    "clip_grad_norm": 0.05,
}
VARIANTS: list[dict[str, Any]] = [
    {"amp": "O0"},
    {"amp": "O1", "accumulate_steps": 3},
    {"amp": "O2", "loss_reduction": "sum", "grad_reset": "zero"},
    {"amp": "O3", "precision": "bf16"},
    {"amp": "O1", "param_groups": [], "optimizer": MUON | {"ns_precision": "bf16"}},
]


class Recipes(InFolder):
    def call(self, *words: str | Path, code: int = 0, program: Path = SLIM) -> str:
        return super().call(*words, code=code, program=program)

    def require_verified(self, cells: Any) -> None:
        self.assertEqual([cell["verified"] for cell in cells], [True] * len(cells), self.printed)

    def refusal(self, **settings: Any) -> str:
        (self.folder / "s.yaml").write_text(json.dumps(SMALL | settings))
        return self.call("s.yaml", "--dry-run", code=2)

    def with_fault(self, wrapped: str, fault: str, code: int = 1, **settings: Any) -> Any:
        found = {"BENCH_HOST_PLUGIN_PATH": str(LAX.parent)} if wrapped == "cpu" else {}
        with mock.patch.dict(os.environ, found, BH_WRAPPED=wrapped, BH_FAULT=fault):
            return self.cells(code, **(RECIPE | settings))[0]

    def test_a_whole_recipe_is_verified_in_every_precision(self) -> None:
        self.require_verified(self.cells(**RECIPE, cases=VARIANTS))

    def test_two_ranks_sum_and_clip_as_one_does(self) -> None:
        if not (shutil.which("mpirun") and (SLIM.parents[1] / PLUGINS / "mpi.so").exists()):
            self.skipTest("there is no MPI")
        model = {"input": [3, 2, 2], "classes": 3, "layers": [{"linear": {"out": 3}}]}
        (self.folder / "m.yaml").write_text(json.dumps(model))
        with mock.patch.dict(os.environ, VARIABLES):
            one, two = self.cells(
                model="m.yaml",
                backend="reference",
                optimizer={"name": "sgd", "lr": 1e-4},
                loss_reduction="sum",
                clip_grad_norm=3000,
                epochs=1,
                eval_batch=5000,
                cases=[{"batch": 5000}, {"batch": 1250, "ranks": 2, "accumulate_steps": 2}],
            )
        self.require_verified([one, two])
        self.assertAlmostEqual(one["epochs"][0]["test_loss"], two["epochs"][0]["test_loss"], 5)

    def test_an_optimizer_that_knows_nothing_of_recipes_follows_one(self) -> None:
        own = {"path": str(TESTS / "templates/optimizer_template.so")}
        self.require_verified(self.cells(**RECIPE, cases=[{"optimizer": own, "amp": "O2"}]))

    def test_muons_step_follows_its_own_rule_too(self) -> None:
        renamed = MUON | {"path": str(LAX), "ns_steps": 2}
        cell = self.with_fault("muon_cpu", "renamed", 0, optimizer=renamed, param_groups=[])
        self.require_verified([cell])

    def test_faults_in_clipping_groups_and_schedules_are_caught(self) -> None:
        for fault, settings in {
            "no_clipping": {"clip_grad_norm": 1e6},
            "partial_norm": {},
            "scaled_norm": {},
            "one_rate": {},
            "step_ahead": {},
            "no_warmup": {},
            "linear": {},
        }.items():
            with self.subTest(fault):
                cell = self.with_fault("cpu", fault, 1, **settings)
                self.assertEqual(cell["status"], "wrong")
                self.assertIn("the update of", cell["reason"])
        self.require_verified([self.with_fault("cpu", "none", 0, clip_grad_norm=1e6)])

    def test_faults_that_muons_rule_shares_are_caught(self) -> None:
        for fault, precision in (("ns_steps", "bf16"), ("rescale", "bf16"), ("nesterov", "fp32")):
            with self.subTest(fault):
                lax = MUON | {"path": str(LAX), "ns_precision": precision}
                groups = [{"match": "wide", "optimizer": lax}]
                cell = self.with_fault("muon_cpu", fault, param_groups=groups)
                self.assertIn("the update of wide.weight", cell["reason"])

    def test_a_gradient_that_is_not_smoothed_is_caught(self) -> None:
        cell = self.with_fault("reference", "smoothing", backend={"path": str(LAX)})
        self.assertEqual(cell["status"], "wrong")
        self.assertIn("cross_entropy_backward", cell["reason"])

    def test_a_device_without_the_table_refuses_only_what_needs_it(self) -> None:
        cell = self.with_fault("cpu", "no_table")
        self.assertEqual(cell["status"], "unsupported")
        self.assertIn("lacks the table recipe/1", cell["reason"])
        plain = {"schedule": "cosine", "param_groups": [], "clip_grad_norm": 0}
        self.require_verified([self.with_fault("cpu", "no_table", 0, **plain)])

    def test_frozen_layers_get_no_backward_work_that_nothing_needs(self) -> None:
        (cell,) = self.cells(**SMALL, freeze={"except": ["norm.bias", "head"]})
        nodes = [node for group in cell["launch_groups"] for node in group["nodes"]]
        backward = [node["op"] for node in nodes if "backward" in node["op"]]
        self.require_verified([cell])
        self.assertEqual(backward[-3:-1], ["conv_backward_data", "gelu_backward"])
        self.assertEqual(backward[-1], "batch_norm_backward")
        self.assertNotIn("conv_backward_weights", backward)

    def test_defaults_are_not_stored(self) -> None:
        defaults = {"freeze": [], "param_groups": [], "label_smoothing": 0, "clip_grad_norm": 0}
        (cell,) = self.cells(**SMALL, cases=[defaults], schedule={"name": "cosine"}, verify=False)
        self.assertFalse(defaults.keys() & cell["settings"].keys())
        self.assertEqual(cell["settings"]["schedule"], "cosine")

    def test_mistakes_are_named(self) -> None:
        mistakes: dict[str, dict[str, Any]] = {
            '"stme" matches no parameter. The model has stem.weight': {"freeze": ["head", "stme"]},
            '"fc" matches no parameter': {"param_groups": [{"except": "fc", "lr": 1}]},
            "selects none": {"freeze": {"match": "stem", "kind": "norm"}},
            "leaves no parameter to train": {"freeze": "*"},
            "earlier groups take all": {"param_groups": [{"kind": "norm"}, {"match": "norm"}]},
            "a group needs match": {"param_groups": [{"lr": 1}]},
            'sgd has no option "decay"': {"param_groups": [{"kind": "bias", "decay": 0}]},
            "is not a duration": {"schedule": {"warmup": 0.1}},
            "takes only warmup and start": {"schedule": {"end": 0.1}},
            "needs the loss cross_entropy": {"label_smoothing": 0.1, "loss": "mse"},
        }
        for message, settings in mistakes.items():
            with self.subTest(message):
                self.assertIn(message, self.refusal(**settings))


class OnGpu(InFolder):
    def test_a_whole_recipe_is_verified(self) -> None:
        (self.folder / "s.yaml").write_text(json.dumps(SMALL | {"backend": "custom"}))
        if "unavailable" in self.call("s.yaml", "--dry-run"):
            self.skipTest("there is no GPU")
        tokens = {"model": str(SOURCE / "share/conformance/sequences.yaml"), "freeze": []}
        tokens |= {"param_groups": [], "optimizer": "muon", "loss": "cross_entropy"}
        matrix = {"backend": ["custom", "reference_cuda"]}
        cells = self.cells(**RECIPE, matrix=matrix, cases=[*VARIANTS, tokens])
        self.assertTrue(all(cell["verified"] for cell in cells), self.printed)


if __name__ == "__main__":
    main()
