defaults: [_continuous, _self_]
