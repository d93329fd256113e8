"""The screen while the labels change."""

from labelworth.project import Project


async def test_an_answer_with_a_split_label_is_asked_again_with_the_new_ones(
    project, annotate, saved
):
    folder = project(["win a prize", "see you"], task="text", labels=["ham", "spam"])
    async with annotate(folder) as ui:
        item = ui.item.id
        with Project(folder) as opened:
            opened.label_changes.split("spam", ["spam", "fraud"], "owner")
        await ui.press("s")
        assert "split into" in ui.text
        assert (ui.item.id, ui.work.labels.names) == (item, ["ham", "spam", "fraud"])
        await ui.press("s")
    assert saved(folder) == {item: "spam"}


async def test_a_rename_is_announced_with_the_next_item(project, annotate, saved):
    folder = project(["win a prize", "see you"], task="text", labels=["ham", "spam"])
    async with annotate(folder) as ui:
        with Project(folder) as opened:
            opened.label_changes.rename("spam", "junk", "owner")
        await ui.press("s")
        assert "The labels have changed" in ui.text and list(saved(folder).values()) == ["junk"]
