defaults: [_learning, _self_]
