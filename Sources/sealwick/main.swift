print("sealwick")
