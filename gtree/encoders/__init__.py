"""What tasks share below their heads: words, pretrained encoders, context, features, the tree."""
