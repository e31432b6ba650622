body: residual
