# docker compose -f docker/compose.yaml run --rm gpu fit --config experiments/cifar100_dual.yaml
name: lit-alt

x-build: &build
  context: ..
  dockerfile: docker/Dockerfile

x-user: &user
  USER_ID: ${USER_ID:-1000}
  GROUP_ID: ${GROUP_ID:-1000}

x-service: &service
  init: true
  # DDP's ranks talk through shared memory, of which Docker's default is 64 MB.
  shm_size: 8gb
  # Passed on from the caller's environment, where set.
  environment: [WANDB_API_KEY, WANDB_BASE_URL, WANDB_ENTITY, WANDB_MODE, WANDB_PROJECT]
  # Make both folders first: Docker would make them root's, where the container cannot write.
  volumes:
    - {type: bind, source: ../data, target: /workspace/data, bind: {create_host_path: false}}
    - {type: bind, source: ../runs, target: /workspace/runs, bind: {create_host_path: false}}

services:
  gpu:
    <<: *service
    build:
      <<: *build
      args: *user
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: all, capabilities: [gpu]}

  cpu:
    <<: *service
    build:
      <<: *build
      args:
        <<: *user
        TORCH_BUILD: cpu
