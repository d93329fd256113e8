"""Images through the commands: what comes in, what goes out, and files that move or change."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from PIL import Image

import labelworth as lw
from tests.images.samples import encoded, picture, write_folder
from tests.machines.mock_server import MockServer


def labels(project="p"):
    with lw.open(project) as opened:
        return {entry.record.text: entry.label for entry in opened.entries()}


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text("utf-8-sig").splitlines()))


@pytest.mark.parametrize("zipped", [False, True])
def test_subfolders_are_labels_and_the_task_is_guessed(zipped, run):
    paths, gold = write_folder("all/photos", 2)
    loose, _ = write_folder("all/photos", 1, by_class=False, start=10)
    unsorted, _ = write_folder("all/photos/unlabelled", 1, by_class=False, start=20)
    given = shutil.make_archive("all", "zip", "all") if zipped else "all"
    assert "task image, 4 items to label" in run("init", "p", given)
    expected = dict(zip(paths, gold, strict=True)) | dict.fromkeys([*loose, *unsorted])
    assert labels() == {path.relative_to("all").as_posix(): x for path, x in expected.items()}
    run("init", "blank", given, "--labels", "cat,dog")
    assert set(labels("blank").values()) == {None}


def test_a_table_s_paths_start_from_the_folder_that_is_named(run):
    paths, _ = write_folder("photos", 2, by_class=False)
    Path("list.csv").write_text("\n".join(["photo,stars", *(f"{p.name},{p.stem}" for p in paths)]))
    init = ["init", "p", "list.csv", "--answer", "number", "--label-column", "stars"]
    assert "--image-folder" in run(*init, status=2)
    assert "image alone" in run(*init, "--task", "image", "--feature-columns", "stars", status=2)
    run(*init, "--image-folder", "photos")
    assert labels() == {f"{n}.png": n for n in range(4)}
    run("export", "p", "-o", "out.csv")
    assert [(row["photo"], row["stars"]) for row in rows_of("out.csv")] == [
        (f"{n}.png", str(n)) for n in range(4)
    ]


def test_a_path_is_found_however_another_system_spells_it(run):
    write_folder("caf\u00e9", 1, by_class=False)
    Path("list.csv").write_text("path,label\ncafe\u0301/0.png,a\ncaf\u00e9\\1.png,b", "utf-8")
    run("init", "p", "list.csv")
    assert list(labels().values()) == ["a", "b"]


def test_adding_goes_by_content_and_a_copy_takes_its_label(run):
    paths, gold = write_folder("photos", 2)
    run("init", "p", "photos")
    assert "Added 0 items" in run("add", "p", "photos")
    picture(seed=50).save(paths[1])
    shutil.copy(paths[0], "photos/again.png")
    assert "Added 2 items" in run("add", "p", "photos")
    assert labels()["again.png"] == gold[0]


def test_missing_and_changed_files_are_noticed_and_found_again(run):
    paths, _ = write_folder("photos", 2)
    run("init", "p", "photos", "--existing-labels", "ignore")
    shutil.copytree("photos", "moved")
    paths[0].unlink()
    picture(seed=50).save(paths[1])
    said = run("check", "p", status=2)
    assert "red/0.png is missing" in said and "blue/1.png has changed" in said
    assert run("status", "p", "--json")["missing_images"] == ["red/0.png"]
    assert "no batch was made" in run(
        "next", "p", "-n", 4, "--annotator", "bob", "-o", "batch.csv", status=2
    )
    assert run("status", "p", "--json")["in_hand"] == 0 and not list(Path().glob("*batch*"))
    assert "found again: 2" in run("add", "p", "moved")
    run("check", "p")
    assert len(labels()) == 4


def test_a_project_moves_with_its_images_and_a_backup_can_hold_them(run):
    write_folder("old/photos", 2)
    run("init", "old/p", "old/photos")
    Path("old").rename("new")
    run("check", "new/p")
    assert "--images" in run("backup", "new/p", "bare")
    run("backup", "new/p", "whole", "--images")
    shutil.rmtree("new")
    assert "is missing" in run("check", "bare", status=2)
    run("restore", "back", "whole")
    run("check", "back")


def test_images_from_memory_are_kept_in_the_project(run):
    write_folder("photos", 1)
    run("init", "p", "photos")
    with lw.open("p") as project:
        project.learner.add_items([picture(seed=5), encoded(picture(seed=6), "JPEG")])
    with lw.open("p") as project:
        assert project.entry(2).record.image.open().tobytes() == picture(seed=5).tobytes()
    run("check", "p")


@pytest.mark.parametrize(
    ("names", "options"),
    [(["test", "b"], []), (["a/b", "../c"], []), (["a|b", "b"], ["--answer", "several"])],
)
def test_an_imagefolder_is_read_by_datasets_and_by_init(names, options, run, tmp_path):
    datasets = pytest.importorskip("datasets")
    paths, _ = write_folder("photos", 2)
    paths = [path.rename(path.with_name(f"{at // 2}.png")) for at, path in enumerate(paths)]
    rows = [f"{path},{name}" for path, name in zip(paths, [*names, names[0], ""], strict=True)]
    Path("list.csv").write_text("\n".join(["file_name,label", *rows]))
    run("init", "p", "list.csv", *options)
    assert "Wrote 3 of 4" in run("export", "p", "-o", "out", "--format", "imagefolder")
    expected = {Image.open(name).tobytes(): x for name, x in labels().items() if x is not None}
    data = datasets.load_dataset("imagefolder", data_dir="out", cache_dir=str(tmp_path / "hf"))
    name_of = getattr(data["train"].features["label"], "int2str", lambda label: label)
    assert {row["image"].tobytes(): name_of(row["label"]) for row in data["train"]} == expected
    run("init", "again", "out", *options)
    with lw.open("again") as project:
        assert {e.record.image.open().tobytes(): e.label for e in project.entries()} == expected


def test_a_batch_takes_its_images_along(run):
    write_folder("photos", 2, by_class=False)
    run("init", "p", "photos", "--labels", "red,blue")
    assert "web address" in run("next", "p", "-o", "hits.csv", "--format", "mturk", status=2)
    run("next", "p", "-n", 4, "--annotator", "bob", "-o", "batch.csv")
    rows = rows_of("batch.csv")
    for row in rows:
        row["label"] = "red" if Image.open(row["image"]).getpixel((9, 9))[0] > 130 else "blue"
    Path("back.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    run("import", "p", "back.jsonl")
    assert labels() == {"0.png": "red", "1.png": "blue", "2.png": "red", "3.png": "blue"}


def test_a_language_model_is_sent_no_name_and_is_not_paid_for_a_missing_file(run):
    paths, _ = write_folder("photos", 2)
    run("init", "p", "photos", "--existing-labels", "ignore", "--goal", "labels")
    paths[0].unlink()
    with MockServer(lambda item: {"label": "red"}) as server:
        with Path("p/project.toml").open("a") as file:
            file.write(
                f'[sources.gpt]\nmachine = "llm"\nendpoint = "{server.url}"\nmodel = "m"\n'
                'pay = "item:1"\naccuracy = 0.9\n'
            )
        run("ask", "p", "--source", "gpt")
    assert len(server.requests) == 3 and ".png" not in json.dumps(server.requests)
    assert run("status", "p", "--json")["spent"] == 3


def test_an_annotator_gets_the_images_of_their_own_items_only(serve):
    team = serve("image", pay="item:1")  # At piece rates, nobody may search the pool.
    workbench = team.join("ann")
    item = team.take(workbench)
    image = team.project.entry(item.index).record.image
    assert item.has_image and workbench.image(item.index) == image.jpeg(1024)
    url = f"/v1/items/{item.index}/image"
    assert team.http(None).get(url).status_code == 401
    assert team.http("bob").get(url).status_code == 403
    assert team.http("cy", "reviewer").get(url).headers["content-type"] == "image/jpeg"
    workbench.submit("ham")
    workbench.close()
    assert team.http("ann").get(url).status_code == 200


def test_brightened_copies_are_held_out_together_but_keep_their_own_labels():
    originals = [picture(seed=seed, size=(160, 120)) for seed in range(60)]
    copies = [image.point(lambda level: level + 5) for image in originals[:5]]
    learner = lw.Learner([*originals, *copies], "image", ["a", "b"])
    learner.teach_all(dict.fromkeys(range(10), "a"))
    groups = learner.near_copies()
    assert groups[60:].tolist() == groups[:5].tolist() and len(set(groups)) == 60
    assert len(set(learner.originals)) == 65


def test_a_resized_or_recompressed_copy_is_labelled_once(run):
    Path("photos").mkdir()
    for seed in range(3):
        picture(seed=seed, size=(320, 240)).save(f"photos/{seed}.png")
    run("init", "p", "photos", "--labels", "red,blue", "--embeddings", "none")
    Path("more").mkdir()
    picture(seed=0, size=(320, 240)).resize((200, 150)).save("more/small.jpg")
    picture(seed=1, size=(320, 240)).save("more/web.webp")
    run("add", "p", "more")
    Path("more/small.jpg").unlink()  # What was found once does not depend on the files.
    with lw.open("p") as project:
        assert project.learner.originals.tolist() == [0, 1, 2, 0, 1]
    images = [*sorted(Path("photos").iterdir()), Path("more/web.webp")]
    learner = lw.Learner(images, "image", ["red", "blue"])
    assert sorted(query.index for query in learner.query(4)) == [0, 1, 2]
    learner.teach(1, "blue")
    assert learner.final_labels()[3].label == "blue"
    tested = [picture(seed=seed, size=(160, 120)) for seed in range(3)]
    assert learner.has_learned(tested).tolist() == [False, True, False]


def test_pictures_that_differ_in_a_detail_are_no_copies():
    def originals(*images):
        return lw.Learner(list(images), "image", ["a", "b"]).originals.tolist()

    scene = picture(size=(320, 240))
    scratched, faint = scene.copy(), scene.copy()
    scratched.paste("black", (100, 100, 106, 106))
    faint.putpixel((5, 5), (0, 0, 0))
    assert originals(scene, scene.resize((160, 120))) == [0, 0]
    assert originals(scene, scratched.resize((160, 120))) == [0, 1]
    # Frames of one camera are saved alike, and a smaller file might be of either.
    assert originals(scene, faint, scene.resize((160, 120))) == [0, 1, 2]
