"""Shipped scenarios run on the CPU, exit with 0 and reach their conclusions."""

from program import InFolder, main


class Scenarios(InFolder):
    def test_cpu_backends_finds_onednn_fastest(self) -> None:
        self.assertIn("The fastest is onednn", self.call("cpu_backends", "--filter=inference"))


if __name__ == "__main__":
    main()
