# The cutout masks and the dual-cutout penalty of the paper's text, on the released network.
# paper_text.yaml changes the network and the cutout size as well.
vars:
  masks: per_image
  distance: softmax_l2
