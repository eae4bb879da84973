"""Runs a command as a shell's foreground job on a new terminal, types at it, and prints what a user would see."""

import os
import pty
import signal
import sys
import termios


def shell(command):
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)
    job = os.fork()
    if job == 0:
        os.setpgid(0, 0)
        os.tcsetpgrp(0, os.getpid())
        signal.signal(signal.SIGTTOU, signal.SIG_DFL)
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.signal(signal.SIGTSTP, signal.SIG_DFL)
        os.execvp(command[0], command)
    status = os.waitpid(job, os.WUNTRACED)[1]
    print("stopped:", os.WIFSTOPPED(status) and os.WSTOPSIG(status) == signal.SIGTSTP, flush=True)
    os.killpg(job, signal.SIGCONT)
    print("ended by signal:", os.WTERMSIG(os.waitpid(job, os.WUNTRACED)[1]), flush=True)


signal.alarm(60)
pid, terminal = pty.fork()
if pid == 0:
    settings = termios.tcgetattr(0)
    settings[3] = settings[3] & ~termios.ECHO | termios.NOFLSH
    termios.tcsetattr(0, termios.TCSANOW, settings)
    shell(sys.argv[1:])
    os._exit(0)
with open(terminal, "r+b", buffering=0) as screen:
    for keys in [b"", b"one\n", b"\x1a", b"spin\n", b"\x03"]:
        screen.write(keys)
        print(screen.readline().decode().strip())
