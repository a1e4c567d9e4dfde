- id: twosided-leaks
  name: twosided corpus leaks
  description: Refuse a commit that holds a private corpus's cases. The corpus is the first of `args`.
  entry: twosided corpus leaks
  args: [cases.age]
  language: python
  require_serial: true
