# The questions for tickets.csv, as they stand in a System One request.
team:
  type: choice
  instructions: Which team should handle this message to an online bicycle shop?
  criteria:
    billing: A charge, an invoice, a payment or a refund of money
    delivery: Shipping, tracking, or a parcel that is late or lost
    repairs: A broken or faulty bicycle part, such as brakes, gears or wheels
    account: Logging in, a password, an email address or profile settings
wants_refund:
  type: noul
  instructions: Does the customer ask for their money back?
  criteria:
    "true": The customer wants a refund or their money back
    "false": The customer wants help or information
