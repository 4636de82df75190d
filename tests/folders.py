"""Writes the files that a test needs."""


def written(folder, text, name="latchlog.yaml"):
    (folder / name).write_text(text)
    return folder / name


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
