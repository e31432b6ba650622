body: mlp
critic: plain
