"""Files as people really save them, and files that must be refused."""

import io
import shutil
import zipfile

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import DATA, POINTMAZE, PUZZLE, arrays_of, write_shards

from transitive_rl.cli.data import main
from transitive_rl.datasets import npz
from transitive_rl.datasets.collection import Collection, open_collection
from transitive_rl.datasets.shards import Shard, index_trajectories, inspect_shard
from transitive_rl.datasets.window import Window
from transitive_rl.envs.ogbench.catalog import find_task
from transitive_rl.envs.ogbench.data_checks import check_task
from transitive_rl.errors import UserError

CLEAN = arrays_of(PUZZLE)
HERE = jax.numpy.zeros(()).sharding


def changed(**changes):
    return {key: values for key, values in (CLEAN | changes).items() if values is not None}


def poked(key, place, value, order="C"):
    values = np.array(CLEAN[key], np.float64, order=order)
    values[place] = value
    return changed(**{key: values})


VARIANTS = {
    "float64": {key: values.astype(np.float64) for key, values in CLEAN.items()},
    "column-major": {key: np.asfortranarray(values) for key, values in CLEAN.items()},
    "big-endian": changed(observations=CLEAN["observations"].astype(">f4")),
    "integer terminals": changed(terminals=CLEAN["terminals"].astype(int)),
    "terminals as a column": changed(terminals=np.float32(CLEAN["terminals"])[:, None]),
    "extra keys": changed(
        note=np.array("hi"), info=np.array({"a": 1}), valids=np.ones(3), rewards=np.full(2002, np.nan)
    ),
    "no qpos": changed(qpos=None, qvel=None, button_states=None),
    **{key: changed(terminals=np.zeros(2002), **{key: CLEAN["terminals"]}) for key in ("timeouts", "truncations")},
    "dones alone": changed(terminals=None, dones=CLEAN["terminals"]),
    "first rows": changed(terminals=None, is_first=np.roll(CLEAN["terminals"], 1)),
    "episode numbers": changed(terminals=None, episode_ids=np.arange(2002) // 1001),
    "last row not terminal": poked("terminals", -1, 0),
}


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("name", VARIANTS)
def test_variants_load_like_the_clean_file(name, save, tmp_path, monkeypatch):
    monkeypatch.setattr(npz, "BLOCK_BYTES", 5000)  # Many blocks, and a short last one.
    save(tmp_path / "data.npz", **VARIANTS[name])
    loaded = open_collection(tmp_path / "data.npz").shards[0].load()
    np.testing.assert_array_equal(loaded.states, CLEAN["observations"])
    np.testing.assert_array_equal(loaded.actions, np.clip(CLEAN["actions"], -1 + 1e-5, 1 - 1e-5))
    assert loaded.lengths.tolist() == [1001, 1001]


def test_transitions_are_those_of_ogbenchs_loader_even_after_saving_its_compact_form(tmp_path):
    import ogbench

    theirs = ogbench.load_dataset(POINTMAZE)
    np.savez(tmp_path / "compact.npz", **ogbench.load_dataset(POINTMAZE, compact_dataset=True))
    for path in (POINTMAZE, tmp_path / "compact.npz"):
        ours = inspect_shard(path).load()
        starts = ours.starts[: ours.start_count]
        np.testing.assert_array_equal(ours.states[starts], theirs["observations"])
        np.testing.assert_array_equal(ours.states[starts + 1], theirs["next_observations"])


@given(st.lists(st.integers(1, 6), min_size=1, max_size=8), st.integers(0, 5))
def test_indexing_recovers_the_trajectories(lengths, padding):
    remaining = [left for length in lengths for left in reversed(range(length))]
    padded = np.zeros((sum(lengths) + padding, 1))
    indexed = index_trajectories(padded, padded, np.array(remaining) == 0)
    assert indexed.lengths.tolist() == lengths and indexed.remaining.tolist() == remaining + [0] * padding
    assert indexed.start_count == sum(lengths) - len(lengths)


class Explosive:
    def __reduce__(self):
        return pytest.fail, ("unpickled",)


FAULTS = {
    "`observations` has a non-finite value in row 1500": poked("observations", (1500, 3), np.nan),
    "`observations` has a non-finite value in row 12": poked("observations", (12, 90), np.inf, order="F"),
    "`actions` has a non-finite value in row 2": poked("actions", (2, 0), 1e300),
    "`actions` reaches -5 in row 40": poked("actions", (40, 1), -5),
    "unequal lengths": changed(actions=CLEAN["actions"][:-1]),
    "has no `terminals`": changed(terminals=None),
    "must be 0 or 1": poked("terminals", 5, 0.5),
    "has no transition": changed(terminals=np.ones(2002)),
    "they must be": changed(observations=CLEAN["observations"].reshape(2, 1001, 99)),
    "has type object": changed(observations=np.array([Explosive()] * 2002)),
}


@pytest.mark.parametrize("message", FAULTS)
def test_faults_name_the_file_and_the_cause(message, tmp_path):
    np.savez(tmp_path / "bad.npz", **FAULTS[message])
    with pytest.raises(UserError, match=f"bad.npz: .*{message}"):
        inspect_shard(tmp_path / "bad.npz").load()


def test_a_rounding_overshoot_is_clipped_and_a_last_action_is_ignored(tmp_path):
    arrays = poked("actions", (3, 0), 1.0001)
    arrays["actions"][1000] = 99
    np.savez(tmp_path / "a.npz", **arrays)
    assert inspect_shard(tmp_path / "a.npz").load().actions.max() == np.float32(1 - 1e-5)


def test_ends_under_another_name_are_the_same_data(tmp_path):
    np.savez(tmp_path / "a.npz", **VARIANTS["timeouts"])
    np.savez(tmp_path / "b.npz", **changed(timeouts=CLEAN["terminals"]))
    assert len({open_collection(path).identity["fingerprint"] for path in (PUZZLE, *tmp_path.iterdir())}) == 1


@pytest.mark.parametrize("path", [POINTMAZE, PUZZLE], ids=["maze", "arm"])
@pytest.mark.parametrize("marks", [np.zeros_like, lambda ends: np.roll(ends, 1)], ids=["unmarked", "first rows"])
def test_a_jump_where_no_end_is_marked_is_refused(path, marks, tmp_path, capsys):
    arrays = arrays_of(path)
    np.savez(tmp_path / "bad.npz", **arrays | {"terminals": marks(arrays["terminals"])})
    with pytest.raises(SystemExit):
        main(["check", str(tmp_path / "bad.npz")])
    assert "bad.npz: the state jumps between row 1000 and row 1001" in capsys.readouterr().err
    main(["check", str(path)])


@pytest.mark.parametrize("name", ["pointmaze-teleport-navigate-v0", "antmaze-teleport-navigate-v0"])
def test_teleports_are_no_fault(name, tmp_path):
    main(["generate", name, "--episodes", "6", "--out", str(tmp_path)])
    places = arrays_of(tmp_path / f"{name}.npz")["observations"][:, :2].reshape(6, 1001, 2)
    assert np.linalg.norm(np.diff(places, axis=1), axis=2).max() > 4
    main(["check", str(tmp_path)])


@pytest.mark.parametrize("damage", [lambda b: b[:300_000], lambda b: b"", lambda b: b[:9000] + b"oops" + b[9004:]])
def test_damaged_files(damage, tmp_path):
    (tmp_path / "bad.npz").write_bytes(damage(PUZZLE.read_bytes()))
    with pytest.raises(UserError, match=r"bad\.npz: "):
        inspect_shard(tmp_path / "bad.npz").load()


def test_folders_skip_strays_and_refuse_faults_from_the_headers(tmp_path):
    folder = write_shards(tmp_path / "my set.npz")
    clean, first = open_collection(folder), min(folder.iterdir())
    for name in ("README.txt", ".DS_Store", f"._{first.name}", "notes.npz", f"{first.name}.tmp"):
        (folder / name).write_text("stray")
    (folder / "old.npz").mkdir()
    np.savez(folder / "stats.npz", mean=np.zeros(2))
    np.savez(folder / "stats_2.npz", mean=np.zeros(2))
    shutil.copy(first, first.with_stem(f"{first.stem} (1)"))
    assert open_collection(folder) == clean and clean.validation is None and clean.rows == 10_010

    last = folder / f"{POINTMAZE.stem}-004.npz"
    last.write_bytes(last.read_bytes()[:1000])
    with pytest.raises(UserError, match=r"-004\.npz: truncated"):
        open_collection(folder)
    with pytest.raises(UserError, match="mixes different datasets"):
        open_collection(DATA)
    with pytest.raises(UserError, match="has no training data"):
        open_collection(folder / "old.npz")


def test_validation_data_is_never_trained_on_and_gaps_are_named(tmp_path, capsys):
    write_shards(tmp_path)
    (tmp_path / f"{POINTMAZE.stem}-001.npz").rename(tmp_path / "val.npz")
    collection = open_collection(tmp_path)
    assert (collection.rows, collection.validation.path.name) == (9009, "val.npz")
    assert "lacks 1 of its numbered shards, the first being 001" in capsys.readouterr().err


def test_puzzle_3x3_is_told_from_cube_quadruple(tmp_path):
    np.savez(tmp_path / "a.npz", **changed(observations=CLEAN["observations"][:, :55]))
    shard = inspect_shard(tmp_path / "a.npz")
    check_task(shard.path, shard.load().states, find_task("puzzle-3x3-play"))
    with pytest.raises(UserError, match="not cube-quadruple data"):
        check_task(shard.path, shard.load().states, find_task("cube-quadruple-play"))


def test_a_header_that_lies_about_its_size_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "bad.npz", "w") as archive:
        for key, shape in {"observations": (10**10, 2), "actions": (10**10, 2), "terminals": (10**10,)}.items():
            header = io.BytesIO()
            np.lib.format.write_array_header_1_0(header, {"descr": "<f4", "fortran_order": False, "shape": shape})
            archive.writestr(f"{key}.npy", header.getvalue())
    with pytest.raises(UserError, match="shorter than its header says"):
        inspect_shard(tmp_path / "bad.npz")


def test_sizes_past_2_to_the_31(tmp_path):
    huge = Shard(tmp_path / "huge.npz", 3 * 10**10, 99, 5, (), None)
    with pytest.raises(UserError, match=r"30,000,000,000 rows need [\d,.]+ GB .* are available"):
        Window([huge], size=4, interval=1, seeds=[0], placement=HERE)
    shard = inspect_shard(POINTMAZE)
    many = Collection(tmp_path, (shard,) * 220_000, None)
    assert many.identity["rows"] == 2_202_200_000 > 2**31
    with Window(many.shards, size=2, interval=1, seeds=[0], placement=HERE) as window:
        assert window.at(2**31 - 1).row_counts.tolist() == [10_010] * 2


def test_check_describes_the_data_and_lists_every_fault(tmp_path, capsys):
    main(["check", str(POINTMAZE)])
    said = capsys.readouterr().out
    assert "10,010" in said and "10 of 1,001 to 1,001 rows" in said and "fits          pointmaze-medium\n" in said
    np.savez(tmp_path / "a-0.npz", **CLEAN)
    np.savez(tmp_path / "a-1.npz", **poked("actions", 3, np.nan))
    np.savez(tmp_path / "a-2.npz", **arrays_of(POINTMAZE))
    with pytest.raises(SystemExit):
        main(["check", str(tmp_path)])
    said = capsys.readouterr().err
    assert "a-1.npz: `actions` has a non-finite" in said and "a-2.npz: its columns differ" in said
