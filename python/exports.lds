/* Our copies of templates from TensorFlow's headers must not be mistaken for its own. */
{
  global: PyInit__native; graph_transforms_*;
  local: *;
};
