import pytest

from recovery.audit import tree
from recovery.audit.errors import Broken
from recovery.audit.heads import SignedHead
from recovery.audit.keys import PrivateKey, PublicKey, to_base64
from recovery.domain.errors import BadInput
from tests.audit.logs import KEY, MemoryLog, root_of


def grown(leaves):
    frontier = tree.Frontier()
    return frontier, [frontier.add(leaf) for leaf in leaves]


def test_the_root_is_that_of_certificate_transparencys_vector():
    leaves = ["", "00", "10", "2021", "3031", "40414243", "5051525354555657", "606162636465666768696a6b6c6d6e6f"]
    roots = [grown(map(bytes.fromhex, leaves[:size]))[0].root.hex() for size in (7, 8)]
    assert roots == [
        "ddb89be403809e325750d3d263cd78929c2942b7942a34b77e122c9594a74c8c",
        "5dc9da79a70659a9ad559cb701ded9a2ab9d823aad2f4960cfe370eff4604328",
    ]


def test_every_proof_holds_and_no_altered_one_does():
    def altered(proof):
        yield [*proof, bytes(32)]
        for place in range(len(proof)):
            yield [*proof[:place], bytes(32), *proof[place + 1 :]]
            yield [*proof[:place], *proof[place + 1 :]]

    for size in range(1, 26):
        log = MemoryLog(size)
        frontier, nodes = grown(log.leaves)
        root = frontier.root
        assert root == root_of(log.leaves)
        for index, leaf in enumerate(log.leaves):
            spans = tree.inclusion_spans(index, size)
            stored = [tree.joined([tree.part_in(nodes[p[1] - 1], p) for p in tree.complete_parts(s)]) for s in spans]
            assert stored == log.hashes(spans)
            assert tree.includes(root, size, index, leaf, stored)
            assert not tree.includes(root, size, index + 1, leaf, stored)
            assert not any(tree.includes(root, size, index, leaf, each) for each in altered(stored))
            assert tree.root_before(index, size, stored) == grown(log.leaves[:index])[0].root
            old, proof = root_of(log.leaves[: index + 1]), log.hashes(tree.consistency_spans(index + 1, size))
            assert tree.extends(root, size, old, index + 1, proof)
            assert not tree.extends(root, size, bytes(32), index + 1, proof)
            assert not any(tree.extends(root, size, old, index + 1, each) for each in altered(proof))


def test_a_head_is_the_note_that_go_accepts():
    head = SignedHead.sign(KEY.name, 7, grown(str(number).encode() for number in range(7))[0].root, KEY)
    assert str(KEY.public) == "example.com/log+1dde4531+ATtqJ7zOtqQtYqOo0CpvDXNlMhV3HeJDpjrASKGLWdop"
    assert head.note == (
        "example.com/log\n7\no+I7Msy2v5bQktFl2KpUbgmCnejwOw6JV1gdHha5K98=\n\n\u2014 example.com/log "
        "Hd5FMYJpHrPJg9iVAcYChyuYEFuG0TRlO8TUXEVR+UGqeEZi8TvRLluisU02/y3RH8DlpxUmFSMd0mMZ6uYF0aiufwA=\n"
    )
    assert (SignedHead.parse(head.note), PublicKey.parse(str(KEY.public))) == (head, KEY.public)
    assert PrivateKey.parse(KEY.text) == KEY


def test_strangers_signatures_are_passed_over_but_a_bad_one_of_a_known_key_is_not():
    note = MemoryLog(3).head().note
    strangers = "".join(f"\u2014 witness-{number} {to_base64(bytes(68))}\n" for number in range(16))
    assert SignedHead.parse(note + strangers).signer([KEY.public]) == KEY.public
    with pytest.raises(Broken, match="does not match"):
        SignedHead.parse(f"{note}\u2014 {KEY.name} {to_base64(KEY.public.id + bytes(64))}\n").signer([KEY.public])


@pytest.mark.parametrize("text", [KEY.text, str(KEY.public).replace("1dde", "2dde"), str(KEY.public)[:-4], "", "a+b+c"])
def test_a_wrong_key_is_refused_without_being_repeated(text):
    with pytest.raises(BadInput) as caught:
        PublicKey.parse(text)
    assert KEY.text[-30:] not in str(caught.value)
