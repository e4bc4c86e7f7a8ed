"""A real Slurm of one node, without accounting, that lives in a scratch folder and listens on loopback."""

import getpass
import ipaddress
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from tests.scheduling.bench import wait_for

CONFIG = """\
ClusterName=scratch
SlurmctldHost={host}({address})
SlurmctldPort={controller_port}
SlurmdPort={node_port}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket,cred_expire=5
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0,bf_interval=1
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
MaxArraySize=3
ReturnToService=2
NodeName=node NodeHostname={host} NodeAddr={address} CPUs=2 State=UNKNOWN
PartitionName=main Nodes=node Default=YES PriorityTier=1 MaxTime=1-0 State=UP
PartitionName=urgent Nodes=node PriorityTier=2 State=UP
PartitionName=closed Nodes=node State=DOWN
"""


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@contextmanager
def start_cluster(patch):
    patch.setenv("PATH", f"{os.environ['PATH']}:/usr/sbin")
    # Slurm's daemons bind to the address of the host's name.
    host, address = socket.gethostname().partition(".")[0], socket.gethostbyname(socket.gethostname())
    missing = [name for name in ("munged", "slurmctld", "slurmd", "sbatch") if not shutil.which(name)]
    if missing or not ipaddress.ip_address(address).is_loopback:
        reason = f"{missing[0]} is not installed" if missing else f"{host} is not a loopback address in /etc/hosts"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm")))  # a socket's path is short
        folder.chmod(0o755)
        with socket.create_server((address, 0)) as one, socket.create_server((address, 0)) as other:
            ports = {"controller_port": one.getsockname()[1], "node_port": other.getsockname()[1]}
        config = CONFIG.format(host=host, address=address, user=getpass.getuser(), folder=folder, **ports)
        (folder / "slurm.conf").write_text(config)
        patch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        for name in ("state", "spool"):
            (folder / name).mkdir()
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))

        daemons = []

        def start(*command):
            log = stack.enter_context((folder / f"{command[0]}.log").open("w"))
            daemons.append(daemon := subprocess.Popen(command, stdout=log, stderr=log, cwd=folder))
            stack.callback(daemon.wait)
            stack.callback(daemon.terminate)

        def when_up(condition):
            for daemon in daemons:
                assert daemon.poll() is None, (folder / f"{daemon.args[0]}.log").read_text()
            return condition()

        files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        start("munged", "--foreground", *(f"--{option}={folder}/munge.{suffix}" for option, suffix in files.items()))
        wait_for(lambda: when_up((folder / "munge.socket").exists))
        start("slurmctld", "-D")
        start("slurmd", "-D", "-N", "node")
        sinfo = ["sinfo", "--noheader", "--partition=main", "--format=%T"]
        wait_for(lambda: when_up(lambda: subprocess.run(sinfo, capture_output=True).stdout == b"idle\n"), 0.2)
        try:
            yield folder
        finally:
            empty_queue()


def empty_queue():
    slurm("scancel", f"--user={getpass.getuser()}")
    wait_for(lambda: not slurm("squeue", "--noheader"), 0.2)
