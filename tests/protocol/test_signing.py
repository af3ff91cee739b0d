"""The quick verifier never takes a signature that the ordinary one refuses."""

import random
from binascii import a2b_base64

import pytest

from komnet.protocol import signing

ORDER = 2**252 + 27742317777372353535851937790883648493
SECRET = signing.spell(bytes(range(32)))
KEY, DATA = signing.public_key(SECRET), b"body: hello\n"
SIGNATURE = signing.sign(SECRET, DATA)


def with_a_larger_scalar(signature):
    raw = a2b_base64(signature)
    return signing.spell(raw[:32] + (int.from_bytes(raw[32:], "little") + ORDER).to_bytes(32, "little"))


def flipped(text, bit):
    raw = bytearray(a2b_base64(text))
    raw[bit // 8] ^= 1 << bit % 8
    return signing.spell(bytes(raw))


def test_both_take_a_good_signature():
    assert signing.verifies(KEY, SIGNATURE, DATA)
    assert signing.quick_verifier()(KEY, SIGNATURE, DATA)


@pytest.mark.parametrize(
    "case",
    [
        (KEY, SIGNATURE, DATA + b" "),
        (KEY, with_a_larger_scalar(SIGNATURE), DATA),
        (KEY, SIGNATURE[:-4], DATA),
        (KEY, "", DATA),
        (KEY, "né", DATA),
        (KEY[:-4], SIGNATURE, DATA),
        signing.OFF_BY_A_SMALL_POINT,
    ],
)
def test_both_refuse_a_bad_one(case):
    assert not signing.verifies(*case)
    assert not signing.quick_verifier()(*case)


def test_no_bit_of_a_key_or_a_signature_is_free():
    quick, chance = signing.quick_verifier(), random.Random(1)
    for bit in chance.sample(range(256), 40):
        assert not quick(flipped(KEY, bit), SIGNATURE, DATA)
        assert not quick(KEY, flipped(SIGNATURE, 2 * bit + 1), DATA)
