import pytest

from latentphys._utils import memory


@pytest.mark.parametrize(
    ("membership", "limit_file"),
    [("0::/job/step", "job/memory.max"), ("4:memory:/job", "memory/job/memory.limit_in_bytes")],
)
def test_check_memory_reads_control_groups(tmp_path, monkeypatch, membership, limit_file):
    (tmp_path / "cgroup").write_text(f"1:cpu:/\n{membership}\n")
    (tmp_path / limit_file).parent.mkdir(parents=True)
    (tmp_path / limit_file).write_text("200000000\n")
    (tmp_path / "memory.max").write_text("max\n")
    monkeypatch.setattr(memory, "CGROUP_MEMBERSHIP_FILE", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "CGROUP_ROOT", tmp_path)
    memory.check_memory(1e8, "the job")
    with pytest.raises(ValueError, match="the job would need 0.3 GB of memory; there are 0.2 GB"):
        memory.check_memory(3e8, "the job")


def test_check_memory_reads_the_address_space_limit(monkeypatch):
    monkeypatch.setattr(memory.resource, "getrlimit", lambda _: (10**8, 10**8))
    with pytest.raises(ValueError, match="there are 0.1 GB"):
        memory.check_memory(3e8, "the job")
