from olsformula.language.tokens import tokenize


def test_tokens_lose_their_quotes_and_take_rs_spelling():
    tokens = tokenize("`a b` ** 2 %in% 'c' # note")
    assert [(token.kind, token.word) for token in tokens] == [
        ("backtick", "a b"),
        ("sign", "^"),
        ("number", "2"),
        ("sign", "%in%"),
        ("string", "c"),
        ("end", ""),
    ]
