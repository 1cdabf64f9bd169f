import pytest

from streamfilter.base.errors import UserError
from streamfilter.files.model_file import load_model, save_model

STREAMS = {"": b"\x00\x01", "P-101": b"state"}
FORMAT_1 = bytes.fromhex(
    "53464c546d6f64656c00000001006e34ecdb82a0c4020001a5502d313031c4057374617465"
)


def test_a_model_of_the_first_format_opens(save):
    assert load_model(save(FORMAT_1)) == STREAMS


def test_a_saved_model_opens(tmp_path):
    save_model(tmp_path / "plant.model", STREAMS)
    assert load_model(tmp_path / "plant.model") == STREAMS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (FORMAT_1[:-1], "cut short"),
        (FORMAT_1[:12] + b"\x09" + FORMAT_1[13:], "has format 9"),
        (b"\x80\x04\x95 a pickle, which is never run", "not a streamfilter model"),
    ],
)
def test_anything_else_is_refused_with_the_cause(content, cause, save):
    with pytest.raises(UserError, match=f"plant.model: .*{cause}"):
        load_model(save(content, "plant.model"))
