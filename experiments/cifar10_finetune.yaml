# Fine-tunes an ImageNet ResNet-18 on 2,000 CIFAR-10 images, in minutes on a CPU. It needs timm,
# which downloads the weights from the Hugging Face hub.
# To train the same network from scratch, add --model.backbone.pretrained false.
extends:
  - ../configs/data/cifar10.yaml
  - ../configs/method/standard.yaml
data:
  train_size: 2000
  resize: 64
  mean: [123.675, 116.28, 103.53]  # ImageNet's, for pixels from 0 to 255.
  std: [58.395, 57.12, 57.375]
model:
  backbone:
    class_path: timm.create_model
    init_args:
      model_name: resnet18.a1_in1k
      pretrained: true
  optimizer:
    class_path: torch.optim.AdamW
    init_args:
      lr: 1.0e-3
      weight_decay: 0.05
  lr_schedule: cosine
  lr_warmup: 0.1
trainer:
  max_epochs: 8
  check_val_every_n_epoch: 8
vars:  # For the other files in configs/method.
  masks: per_batch
  distance: logit_mse
