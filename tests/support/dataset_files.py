"""Write a file of cases and load it."""

import pytest

from entropy import Dataset, DatasetError


class Files:
    def __init__(self, folder):
        self.folder = folder

    def load(self, name, content, **options):
        path = self.folder / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return Dataset.load(path, **options)

    def refusal(self, name, content, **options):
        with pytest.raises(DatasetError) as caught:
            self.load(name, content, **options)
        assert name in str(caught.value)
        return str(caught.value)


def pairs(dataset):
    return [(case.input, case.expected) for case in dataset]
