import pytest

from plankwatch.classify.classes import Labels, ModelClass, regroup
from plankwatch.errors import PlankwatchError

CLASSES = [
    ModelClass(name=name, label=name, living=name != "snow", filter=0.9, training_count=count)
    for name, count in (("copepod", 5), ("snow", 7), ("nauplius", 3))
]


def test_a_group_is_one_label_with_its_members_training_images():
    labels = Labels(regroup(CLASSES, {"copepod": ["copepod", "nauplius"]}, None))
    assert (labels.names, labels.living) == (["copepod", "snow"], [True, False])
    assert labels.training_counts.tolist() == [8, 7]


@pytest.mark.parametrize(
    ("groups", "non_living", "cause"),
    [
        ({"young": ["naupilus"]}, None, "Did you mean 'nauplius'"),
        ({"a": ["copepod"], "b": ["copepod"]}, None, "grouped twice"),
        ({"copepod": ["nauplius"]}, None, "name of a class that is not in it"),
        ({"all": ["copepod", "snow"]}, None, "mixes living and non-living"),
        ({}, ["bubble"], "not a class of the model"),
    ],
)
def test_a_mistake_in_the_groups_is_named(groups, non_living, cause):
    with pytest.raises(PlankwatchError, match=cause):
        regroup(CLASSES, groups, non_living)
