def cases(Case):
    return [
        Case("RDA"),
        Case("VAE"),
        Case("BetaVAE"),
        Case("CVAE"),
        Case("DCVAE"),
        Case("FactorVAE"),
        Case("RFVAE"),
    ]
