"""The link and the controller as two processes, as on a robot but with no ROS."""

import multiprocessing
import os
import sys
import time
from multiprocessing.connection import Connection
from pathlib import Path

from pfmhr import CONTROL_HZ
from pfmhr.bag import BagWriter, bag_messages, encode
from pfmhr.channel import Question
from pfmhr.control.playlist import Entry
from pfmhr.control.program import Program
from pfmhr.control.signals import Command, Mode
from pfmhr.realtime import hurry, stop_on_signals
from pfmhr.server import Server
from pfmhr_sim2real.g1 import bus
from pfmhr_sim2real.g1.link import run_link


def _link(entry: Entry, domain: int, socket: Path, simulated: bool) -> None:
    run_link([entry], False, bus.LOOPBACK, domain, socket, simulated, stop_on_signals())


def _controller(program: Program, socket: Path, bag_path: Path, simulated: bool, news: Connection) -> None:
    stopping, messages, last, steps = stop_on_signals(), bag_messages(), None, 0

    def on_step(question: Question, command: Command, name: str) -> None:
        nonlocal last, steps
        step, now = (
            messages.step(*question[:2], command, name),
            (command.mode, command.fault or question.notice.caution),
        )
        if now != last or steps % CONTROL_HZ == 0:
            step = step | {"/diagnostics": messages.diagnostics(question.stamp_ns, "policy", server.status())}
            news.send(now)
        if steps == 0:
            step = step | {"reference": reference}
        for topic, message in step.items():
            bag.add(topic, question.stamp_ns, message if isinstance(message, bytes) else encode(message))
        last, steps = now, steps + 1

    def log(line: str) -> None:
        sys.stderr.write(f"controller: {line}\n")
        if line.startswith("fault: "):
            news.send((Mode.FAULT, line))

    reference, server = encode(messages.reference(program.reference, program.name)), Server(socket, on_step, log)
    server.load(program)
    with BagWriter(bag_path) as bag:
        if not simulated:
            hurry(40)
        server.run(stopping)
    if bag.error:
        log(bag.error)


class Stack:
    def __init__(self, entry: Entry, domain: int, socket: Path, bag: Path, simulated: bool) -> None:
        context = multiprocessing.get_context("spawn")
        self._news, sender = context.Pipe(duplex=False)
        self.link = context.Process(target=_link, args=(entry, domain, socket, simulated))
        self.controller = context.Process(target=_controller, args=(entry.program(), socket, bag, simulated, sender))
        self.link.start()
        self.controller.start()
        self._sender = sender  # kept open, so that the pipe has no end when the controller is killed
        self.mode: Mode | None = None
        self.reason = ""
        """The latest fault or caution."""

    def listen(self) -> Mode | None:
        while self._news.poll():
            self.mode, reason = self._news.recv()
            self.reason = reason or self.reason
        return self.mode

    def supervisor_pid(self) -> int:
        children = (path.read_text() for path in Path(f"/proc/{self.link.pid}/task").glob("*/children"))
        return int("".join(children))

    def memory_mb(self) -> list[float]:
        """Resident, of the link and the controller."""
        pages = (Path(f"/proc/{process.pid}/statm").read_text().split()[1] for process in (self.link, self.controller))
        return [int(count) * os.sysconf("SC_PAGE_SIZE") / 1e6 for count in pages]

    def close(self) -> None:
        deadline = time.monotonic() + 2 * bus.PATIENCE
        for process in (self.link, self.controller):
            process.join(max(deadline - time.monotonic(), 0))
            process.kill()
            process.join()
