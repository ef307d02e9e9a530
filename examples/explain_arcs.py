"""Which arcs explain a prediction, by PyG's GNNExplainer."""

import torch
from torch_geometric.explain import Explainer, GNNExplainer

import gtree
from gtree.datasets import load_reviews
from gtree.tasks import Classifier, Task


class FromVectors(torch.nn.Module):
    """A trained classifier in the form that explainers call: ``model(x, edge_index)``."""

    def __init__(self, model: Task) -> None:
        super().__init__()
        self.tree, self.output = model.get_submodule("encoder.layer"), model.get_submodule("output")

    def forward(self, x: torch.Tensor, edge_index: torch.Tensor) -> torch.Tensor:
        return self.output(gtree.nn.root_pool(self.tree(x, edge_index), edge_index))


model = gtree.train("classify", load_reviews()["train"], epochs=5, cpu=True, progress=False)
assert isinstance(model, Classifier)
(data,) = gtree.from_text("We had a terrible lunch near the station.")
print(model.predict(data)[0]["label"])

config = {"mode": "multiclass_classification", "task_level": "graph", "return_type": "raw"}
algorithm = GNNExplainer(epochs=200, lr=0.05, edge_size=0.05, edge_ent=0.0)
explainer = Explainer(FromVectors(model), algorithm, "model", config, edge_mask_type="object")
x = model.encoder.words(model.encoder.encode(data).word_id).detach()
scores = explainer(x, data.edge_index).edge_mask  # One for each column of edge_index.

for edge in scores.argsort(descending=True).tolist():
    child, head = data.edge_index[:, edge].tolist()
    print(f"{scores[edge]:.2f}  {data.words[child]} -> {data.words[head]}")
