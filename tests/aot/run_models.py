"""The client of run_models.cpp, which runs many models in one process."""

import contextlib
import json
import select
import subprocess
import tempfile

import numpy as np
import onnx


class Failure(Exception):
    """Ingot gave an error, crashed or hung. The next model gets a new process."""


class Runner(contextlib.AbstractContextManager):
    def __init__(self, program, device, target=None, patience=120):
        """`patience` is the seconds that one command may take."""
        self.command = [program, device, *([target] if target else [])]
        self.patience = patience
        self.process = None

    def __exit__(self, *_):
        if self.process:
            self.stop()

    def load(self, model, folder, tf32=False):
        folder.mkdir(parents=True, exist_ok=True)
        onnx.save(model, folder / "model.onnx")
        self.ask("load", "tf32" if tf32 else "exact", folder / "model.onnx")

    def run(self, inputs, folder, special=False):
        """The outputs of the model that was loaded last. `folder` is left for `--input-dir`."""
        folder.mkdir(exist_ok=True)
        for name, value in inputs.items():
            onnx.save_tensor(onnx.numpy_helper.from_array(value), folder / f"{name}.pb")
        answer = self.ask("run", "special" if special else "generic", folder)
        outputs = []
        for place, (code, shape) in enumerate(json.loads(answer)):
            file = folder / f"{place}.bin"
            dtype = onnx.helper.tensor_dtype_to_np_dtype(code)
            outputs.append(np.fromfile(file, np.uint8).view(dtype).reshape(shape))
            file.unlink()
        return outputs

    def ask(self, *words):
        if not self.process:
            self.start()
        print(*words, file=self.process.stdin, flush=True)
        if not select.select([self.process.stdout], [], [], self.patience)[0]:
            self.process.kill()
            self.stop()
            raise Failure(f"no answer in {self.patience} s")
        if answer := self.process.stdout.readline():
            return answer
        raise Failure(self.stop())

    def start(self):
        self.log = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self.log}
        self.process = subprocess.Popen(self.command, text=True, **pipes)

    def stop(self):
        """Gives the program's last words."""
        process, self.process = self.process, None
        process.communicate()
        with self.log:
            self.log.seek(0)
            return f"exit code {process.returncode}: {self.log.read().strip()}"
