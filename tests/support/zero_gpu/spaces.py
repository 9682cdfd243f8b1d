"""Stands in for ZeroGPU's `spaces`: it hooks the launch, and runs each call in a fork."""

import multiprocessing
import os
import sys
from pathlib import Path

assert "torch" not in sys.modules, "spaces must be imported first"

import gradio as gr  # noqa: E402

LOG = Path(os.environ["ZERO_GPU_LOG"])
QUOTA = 2
_launch = gr.Blocks.launch


def note(what):
    with LOG.open("a") as log:
        print(what, file=log)


def launch(*arguments, **options):
    note("launch")
    return _launch(*arguments, **options)


gr.Blocks.launch = launch


def GPU(duration):
    def decorate(task):
        note("decorate")

        def work(pipe):
            for update in task(*pipe.recv()):
                pipe.send(update)

        def call(*arguments):
            if LOG.read_text().count("gpu") >= QUOTA:
                raise gr.Error("Try again later.", title="ZeroGPU quota exceeded")
            note(f"gpu:{duration(*arguments)}")
            ours, theirs = multiprocessing.Pipe()
            multiprocessing.get_context("fork").Process(target=work, args=(theirs,)).start()
            theirs.close()
            ours.send(arguments)
            try:
                while True:
                    yield ours.recv()
            except EOFError:
                return

        return call

    return decorate
