from sklearn.datasets import load_digits

from lit_alt.data import Digits


def test_the_digits_are_scikit_learns():
    def examples(images, labels):
        return list(zip(images.reshape(-1, 64).tolist(), labels.tolist(), strict=True))

    train, test = Digits().read()
    found = examples(train.images, train.labels) + examples(test.images, test.labels)
    original = load_digits()
    assert sorted(found) == sorted(examples(original.images * 15, original.target))
