extends:
  - ../configs/data/svhn.yaml
  - ../configs/short.yaml
  - ../configs/method/standard.yaml
# A mirrored digit is no digit.
model:
  test_views: plain
